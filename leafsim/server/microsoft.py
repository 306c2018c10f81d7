"""The tenant rules of Microsoft's identity platform.

Its `xms_edov` claim is also true for a personal account on a work address.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

_PERSONAL_TENANT_ID = "9188040d-6c67-4c5b-b112-36a304b66dad"
SHARED_TENANTS = ("common", "consumers", "organizations", _PERSONAL_TENANT_ID)
_PERSONAL_IDENTITY_PROVIDERS = ("live.com", "google.com", "facebook.com", "mail")  # "mail" is a one-time passcode
_LOGIN_HOST_PATTERN = re.compile(r"(.+\.)?(microsoftonline\.(com|us|cn)|windows\.net|microsoft\.com|ciamlogin\.com)")


def parse_tenant(metadata_url: str) -> str:
    """Return the tenant ID or domain name in `metadata_url`, in lower case, or "" for another provider's URL."""
    parts = urlsplit(metadata_url.strip().lower())
    return parts.path.lstrip("/").partition("/")[0] if _LOGIN_HOST_PATTERN.fullmatch(parts.hostname or "") else ""


def is_from_tenant(claims: Mapping[str, Any], tenant: str) -> bool:
    """Return whether the `tid` claim names `tenant`.

    A token never contains the tenant's domain name. For one, `tid` must match `iss`, which the login flow has checked
    against that tenant's metadata.
    """
    tenant_id = parse_tenant(str(claims.get("iss"))) if "." in tenant else tenant
    return tenant_id not in ("", *SHARED_TENANTS) and str(claims.get("tid")).lower() == tenant_id


def is_personal_guest(claims: Mapping[str, Any]) -> bool:
    """Return whether the `idp` claim shows a personal account that was invited into the tenant."""
    provider = str(claims.get("idp")).lower()
    return provider in _PERSONAL_IDENTITY_PROVIDERS or _PERSONAL_TENANT_ID in provider

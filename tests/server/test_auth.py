"""The allow list and login sessions."""

import os
import time

import pytest

from leafsim.server import auth
from tests.server.helpers import TEAM_TOML

TENANT_ID, PERSONAL_TENANT_ID = "11111111-2222-3333-4444-555555555555", "9188040d-6c67-4c5b-b112-36a304b66dad"


def make_member_claims(name="anna", nonce="first"):
    claims = {"email": f"{name}@team.example", "email_verified": True, "hd": "team.example"}
    return claims | {"is_logged_in": True, "nonce": nonce}


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"email": "Anyone@Team.example", "email_verified": True, "hd": "team.example"}, True),
        ({"email": "anyone@team.example", "xms_edov": True}, False),
        ({"email": "one@other.example", "email_verified": True}, True),
        ({"email": "personal@team.example", "email_verified": True}, False),
        ({"email": "anyone@team.example", "email_verified": True, "hd": "other.example"}, False),
        ({"email": "two@other.example", "email_verified": True, "hd": "other.example"}, False),
        ({"email": "two@other.example", "email_verified": True, "hd": "team.example"}, False),
        ({"email": "anyone@team.example", "email_verified": "false", "hd": "team.example"}, False),
        ({"email": "one@other.example"}, False),
        ({"email": "anyone@not-team.example", "email_verified": True, "hd": "not-team.example"}, False),
        ({"email": "team.example", "email_verified": True, "hd": "team.example"}, False),
    ],
)
def test_is_on_allow_list_requires_listed_verified_email(secrets_path, claims, expected):
    secrets_path.write_text(TEAM_TOML)
    assert auth.is_on_allow_list(claims | {"is_logged_in": True}) is expected


@pytest.mark.parametrize("tenant", [TENANT_ID, "team.onmicrosoft.com"])
@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, True),
        ({"xms_edov": False, "email_verified": True, "hd": "team.example"}, False),
        ({"tid": None}, False),
        ({"tid": "99999999-2222-3333-4444-555555555555"}, False),
        ({"tid": PERSONAL_TENANT_ID, "iss": f"https://login.microsoftonline.com/{PERSONAL_TENANT_ID}/v2.0"}, False),
        ({"idp": "live.com"}, False),
        ({"idp": f"https://sts.windows.net/{PERSONAL_TENANT_ID}/"}, False),
        ({"idp": "live.com", "email": "one@other.example"}, True),
    ],
)
def test_is_on_allow_list_requires_configured_microsoft_tenant(secrets_path, tenant, overrides, expected):
    secrets_path.write_text(TEAM_TOML.replace("provider.example.com/", f"login.microsoftonline.com/{tenant}/v2.0/"))
    claims = {"is_logged_in": True, "email": "anna@team.example", "xms_edov": True, "tid": TENANT_ID}
    issuer = f"https://login.microsoftonline.com/{TENANT_ID}/v2.0"
    assert auth.is_on_allow_list(claims | {"iss": issuer} | overrides) is expected


def test_delete_login_sessions_revokes_all_sessions_of_one_user(secrets_path):
    secrets_path.write_text(TEAM_TOML)
    laptop, phone, colleague, later = (
        make_member_claims(),
        make_member_claims(nonce="phone"),
        make_member_claims("ben"),
        make_member_claims(nonce="later"),
    )
    for claims in (laptop, phone, colleague):
        auth.create_login_session(claims)
    auth.delete_login_sessions(laptop)
    auth.create_login_session(later)
    assert [auth.is_authorized(claims) for claims in (laptop, phone, colleague, later)] == [False, False, True, True]


@pytest.mark.parametrize(
    ("setting", "age_hours", "expected"), [("", 7.9, True), ("", 8.1, False), ("sign_in_hours = 24", 23, True)]
)
def test_is_authorized_expires_after_sign_in_hours(secrets_path, data_directory, setting, age_hours, expected):
    secrets_path.write_text(TEAM_TOML + setting)
    auth.create_login_session(make_member_claims())
    login_time = time.time() - age_hours * 3600
    os.utime(next(data_directory.glob("sign-ins/*/*")), (login_time, login_time))
    assert auth.is_authorized(make_member_claims()) is expected


def test_is_authorized_applies_allow_list_change_immediately(secrets_path):
    secrets_path.write_text(TEAM_TOML)
    auth.create_login_session(make_member_claims())
    assert auth.is_authorized(make_member_claims())
    secrets_path.write_text(TEAM_TOML.replace("@team.example", "ben@team.example"))
    assert not auth.is_authorized(make_member_claims())

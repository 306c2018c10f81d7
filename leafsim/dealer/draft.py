"""The current appraisal. It is stored outside the session, so that it survives navigation and reloads."""

import secrets
from dataclasses import dataclass, field, replace

from leafsim.dealer.appraisal import Appraisal, attach_mileage_unit
from leafsim.markets import Market
from leafsim.vehicles.record_linkage import normalize_identifier
from leafsim.vehicles.schema import MAKE, MILEAGE, MODEL, Vehicle

TOKEN_BYTES = 9


def _generate_token() -> str:
    return secrets.token_hex(TOKEN_BYTES)


@dataclass(frozen=True)
class Draft:
    """An appraisal being edited, with its market and its saved state."""

    appraisal: Appraisal
    market_name: str  # with `currency` and `unit`, the basis of the appraisal's values
    currency: str
    unit: str
    token: str = field(default_factory=_generate_token)  # identifies the draft in the URL
    # The inputs that were reset by a change to a similar vehicle, so that they can be restored.
    previous_appraisal: Appraisal | None = None
    saved_version: str = ""  # the version of its row in the database
    saved_appraisal: Appraisal | None = None
    # The `saved_version` of `previous_appraisal`. It remains after that is restored, so that saving corrects its row.
    previous_version: str = ""

    @property
    def confirmed_version(self) -> str:
        """Return the version of a saved appraisal that the user has confirmed to be this vehicle, or ""."""
        return "" if self.previous_appraisal else self.previous_version

    @property
    def is_saved(self) -> bool:
        """Return whether the appraisal is unchanged since it was saved."""
        return self.appraisal == self.saved_appraisal

    @classmethod
    def from_appraisal(cls, market: Market, appraisal: Appraisal) -> Draft:
        """Return a new draft of `appraisal`, with its vehicle normalized for `market`."""
        appraisal = replace(appraisal, vehicle=market.normalize_vehicle(appraisal.vehicle))
        return cls(appraisal, market.name, market.basis.currency, market.basis.unit)

    def update_vehicle(self, vehicle: Vehicle) -> Draft:
        """Return the draft with `vehicle`.

        A different vehicle resets the user inputs. It gets a new token, so that the browser's Back button still finds
        the previous draft.
        """
        current = self.appraisal
        # After a plate alone, choosing the make preselects a model, which the next step corrects.
        is_incomplete = bool(current.plate) and MILEAGE in current.vehicle and current.vehicle[MILEAGE] is None
        is_being_entered = is_incomplete and not (current.mot_record or current.with_plate("").has_user_inputs)
        if is_being_entered or current.is_same_vehicle(vehicle):
            return replace(self, appraisal=current.with_vehicle(vehicle))
        reset_draft = replace(
            self, appraisal=current.reset_for_vehicle(vehicle), saved_version="", saved_appraisal=None
        )
        is_same_model = all(current.vehicle.get(name) == vehicle.get(name) for name in (MAKE, MODEL))
        # The DVSA's model text may need correcting, so another model of that make can restore the MOT record.
        is_restorable = current.mot_record is not None and current.vehicle.get(MAKE) == vehicle.get(MAKE)
        if not (is_same_model or is_restorable):
            return replace(reset_draft, token=_generate_token(), previous_appraisal=None, previous_version="")
        has_only_plate = not (is_restorable or current.with_plate("").has_user_inputs)
        if self.previous_appraisal and not self.saved_version and has_only_plate:
            return replace(self, appraisal=current.with_vehicle(vehicle))  # entry is in progress, plate first
        if current.has_user_inputs or self._row_version:
            return replace(
                reset_draft, token=_generate_token(), previous_appraisal=current, previous_version=self._row_version
            )
        return reset_draft

    def update_plate(self, plate: str) -> Draft:
        """Return the draft with `plate`. Changing an existing plate may mean another vehicle, so inputs are reset."""
        current = self.appraisal
        without_plate = current.with_plate("")
        is_different_plate = bool(current.plate) and normalize_identifier(current.plate) != normalize_identifier(plate)
        if not is_different_plate or not (without_plate.has_user_inputs or self._row_version):
            return replace(self, appraisal=current.with_plate(plate))
        reset_appraisal = current.reset_for_vehicle(current.vehicle).with_plate(plate)
        return replace(
            self,
            appraisal=reset_appraisal,
            token=_generate_token(),
            previous_appraisal=without_plate,
            previous_version=self._row_version,
            saved_version="",
            saved_appraisal=None,
        )

    @property
    def _row_version(self) -> str:
        """Return the version of the row that saving would correct, or ""."""
        return self.saved_version or self.confirmed_version

    def discard_previous_appraisal(self) -> Draft:
        """Return the draft with no link to `previous_appraisal`, which is another vehicle."""
        return replace(self, previous_appraisal=None, previous_version="")

    def restore_previous_appraisal(self) -> Draft:
        """Return the draft with the user inputs of `previous_appraisal`, or unchanged if there is none."""
        if self.previous_appraisal is None:
            return self
        current = self.appraisal
        plate = current.plate or self.previous_appraisal.plate
        restored = replace(
            self.previous_appraisal.with_plate(plate),
            vehicle=current.vehicle,
            assumed_fields=current.assumed_fields,
            valuation_date=current.valuation_date,
            terms=current.terms,
        )
        if current.mot_record:
            restored = replace(restored, mot_record=current.mot_record, mot_mismatch=current.mot_mismatch)
        return replace(self, appraisal=restored, previous_appraisal=None)

    def convert_to_market(self, market: Market) -> Draft:
        """Return the draft for `market`.

        Another market clears the excluded comparables and the proxy model. Another currency clears all user inputs.
        """
        if (self.market_name, self.unit) == (market.name, market.basis.unit):
            return replace(
                self, appraisal=replace(self.appraisal, vehicle=market.normalize_vehicle(self.appraisal.vehicle))
            )
        vehicle = attach_mileage_unit(self.appraisal.vehicle, self.unit)
        if self.currency != market.basis.currency:
            return Draft.from_appraisal(market, self.appraisal.reset_for_vehicle(vehicle))
        converted = replace(
            self.appraisal, vehicle=vehicle, excluded_comparable_ids=(), proxy_make=None, proxy_model=None
        )
        return replace(
            Draft.from_appraisal(market, converted),
            token=self.token,
            saved_version=self.saved_version,
            previous_version=self.confirmed_version,
        )

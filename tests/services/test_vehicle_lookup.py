"""Credentials, the daily cache and look-ups from the DVSA stub and the dealer's own records."""

import json
import zipfile
from dataclasses import replace
from datetime import date, timedelta
from io import BytesIO

import pytest

from leafsim import cli
from leafsim.dealer import mot_check, query_params
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.draft import Draft
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.mot.analysis import WarningCode
from leafsim.mot.credentials import CREDENTIAL_NAMES
from leafsim.mot.errors import MotError, MotErrorCode
from leafsim.services import DemoWorkspace, Workspace, backup_service, dealer_service, mot_service, vehicle_lookup
from leafsim.storage import appraisals, market_repository, mot_files
from tests.factories import import_dataframe, make_dealer_sales, train_test_market
from tests.mot.dvsa_stub import VIN, DvsaStub, make_test, make_vehicle

GOLF = {"make": "Volkswagen", "model": "Golf", "year": 2019, "mileage": 42_000}


@pytest.fixture
def stub(monkeypatch):
    """Yield the stub, with both URLs but no credentials in the environment."""
    with DvsaStub() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value if name.endswith("_URL") else "")
        yield server


@pytest.fixture
def workspace(stub, monkeypatch):
    for name, value in stub.environment.items():
        monkeypatch.setenv(name, value)
    return Workspace()


def get_form_values(stub):
    return {name: getattr(stub.credentials, name) for name in CREDENTIAL_NAMES}


def look_up_draft(workspace, market, plate, vehicle=None):
    result = vehicle_lookup.look_up_vehicle(workspace, market, plate)
    return Draft.from_appraisal(
        market, vehicle_lookup.apply_lookup(market, Appraisal(vehicle or {}, plate=plate), result)
    )


def list_warning_codes(draft):
    return [warning.code for warning in mot_check.analyze_appraisal(draft.appraisal, "miles").warnings]


def test_saved_credentials_are_private_and_not_backed_up(stub, guide_market):
    workspace = Workspace()
    mot_service.save_credentials(workspace, get_form_values(stub))
    assert mot_files.get_credentials_path().stat().st_mode & 0o777 == 0o600
    dealer_service.save_draft_appraisal(workspace, guide_market, look_up_draft(workspace, guide_market, "ZZ68ZZA"))
    for content in (backup_service.build_backup(workspace)[0], dealer_service.export_workspace_workbook(workspace)):
        archive = zipfile.ZipFile(BytesIO(content))
        assert not [name for name in archive.namelist() if "dvsa" in name or b"stub-" in archive.read(name)]
    mot_service.delete_credentials(workspace)
    assert not mot_service.is_lookup_configured(workspace)


def test_save_credentials_keeps_previous_values_if_rejected(stub):
    mot_service.save_credentials(Workspace(), get_form_values(stub))
    with pytest.raises(MotError) as error:
        mot_service.save_credentials(Workspace(), get_form_values(stub) | {"api_key": "other"})
    assert error.value.reason is MotErrorCode.API_KEY_REJECTED
    assert mot_files.load_credential_values()["api_key"] == "stub-key"


def test_save_credentials_rejects_other_token_host(stub, monkeypatch):
    monkeypatch.delenv("LEAFSIM_DVSA_TOKEN_URL")
    with pytest.raises(MotError) as error:
        mot_service.save_credentials(Workspace(), get_form_values(stub))
    assert (error.value.reason, stub.token_count) == (MotErrorCode.TOKEN_HOST_REFUSED, 0)


def test_cache_holds_records_and_not_found_for_one_day(stub, workspace, guide_market, data_directory):
    for plate in ("zz68 zza", "ZZ68ZZA", "ZZ68ZZY", "ZZ68 ZZY"):
        result = vehicle_lookup.look_up_vehicle(workspace, guide_market, plate)
    assert (result.error_message, len(stub.request_paths)) == (MotErrorCode.NOT_FOUND.value, 2)
    tomorrow = date.today() + timedelta(1)
    assert mot_files.load_cached_result("ZZ68ZZA", tomorrow) is None
    mot_files.save_cached_record("ZZ68ZZY", tomorrow, None)
    assert len(list(data_directory.glob("dvsa/cache/*/*"))) == 1


def test_demo_workspace_sends_nothing(stub, workspace, guide_market):
    assert vehicle_lookup.look_up_vehicle(DemoWorkspace(), guide_market, "ZZ68ZZA").record is None
    with pytest.raises(LeafSimError) as error:
        mot_service.look_up_record(DemoWorkspace(), "ZZ68ZZA")
    assert (error.value.code, stub.token_count) == (ErrorCode.UNAVAILABLE_IN_DEMO, 0)


def test_demo_drafts_are_private_to_their_owner(guide_market):
    draft = Draft.from_appraisal(guide_market, Appraisal(GOLF, plate="ZZ68 ZZA"))
    DemoWorkspace("sender").drafts.save_draft(draft)
    assert [DemoWorkspace(owner).drafts.load_draft(draft.token) for owner in ("sender", "other")] == [draft, None]


def test_lookup_without_credentials_finds_appraisal_and_sale(stub, guide_market):
    workspace, sales = Workspace(), make_dealer_sales(80)
    sales["registration"] = [f"ZZZ {1000 + row}" for row in range(len(sales))]
    market_repository.save_market(train_test_market("sales", import_dataframe(sales)))
    original = Draft.from_appraisal(guide_market, Appraisal(GOLF, plate="ZZ68 ZZA"))
    dealer_service.save_draft_appraisal(workspace, guide_market, original)
    appraisal = look_up_draft(workspace, guide_market, "zz68zza").appraisal
    assert (appraisal.vehicle, appraisal.assumed_fields) == (original.appraisal.vehicle, ("mileage",))
    assert look_up_draft(workspace, guide_market, "ZZZ1007").appraisal.vehicle["mileage"] == sales["mileage"].iloc[7]
    assert stub.token_count == 0


def test_corrections_keep_record_and_end_assumption(workspace, guide_market):
    draft = look_up_draft(workspace, guide_market, "ZZ68ZZA")
    vehicle = draft.appraisal.vehicle
    assert [vehicle[name] for name in ("model", "trim", "year", "mileage")] == ["Focus", "Zetec", 2019, 45_700]
    parameters = query_params.encode_appraisal_params(guide_market, draft.appraisal)
    assert query_params.parse_appraisal_params(guide_market, parameters).appraisal.assumed_fields == ("mileage",)
    corrected = draft.update_vehicle(vehicle | {"mileage": 30_000, "transmission": "Automatic"})
    assert (corrected.token, corrected.appraisal.assumed_fields) == (draft.token, ())
    assert list_warning_codes(corrected) == [WarningCode.MILEAGE_BELOW_LAST_MOT]


def test_record_never_moves_to_another_vehicle(workspace, guide_market):
    draft = look_up_draft(workspace, guide_market, "ZZ68ZZA")
    draft = replace(draft, appraisal=draft.appraisal.with_adjustment("Tyre", -100))
    assert draft.update_plate("ZZ68ZZD").restore_previous_appraisal().appraisal.mot_record is None
    other_model = draft.update_vehicle(draft.appraisal.vehicle | {"model": "Fiesta"})
    assert other_model.appraisal.mot_record is None
    assert other_model.restore_previous_appraisal().appraisal.mot_record == draft.appraisal.mot_record


def test_plate_survives_manual_entry_after_failed_lookup(workspace, guide_market):
    draft = look_up_draft(workspace, guide_market, "ZZ68ZZY")
    for change in ({"make": "Ford", "model": "Fiesta"}, {"model": "Focus"}, {"mileage": 40_000}):
        draft = draft.update_vehicle(draft.appraisal.vehicle | change)
    assert draft.appraisal.plate == "ZZ68ZZY"
    assert draft.update_vehicle(guide_market.normalize_vehicle(GOLF)).appraisal.plate == ""


def test_mismatched_record_fills_nothing(workspace, guide_market):
    draft = look_up_draft(workspace, guide_market, "ZZ68ZZA", GOLF)
    assert draft.appraisal.vehicle == guide_market.normalize_vehicle(GOLF)
    assert list_warning_codes(draft) == [WarningCode.VEHICLE_MISMATCH]


@pytest.mark.parametrize(
    ("make", "model", "fuel", "expected"),
    [
        ("MERCEDES-BENZ", "E 220", "Diesel", ("E-Class", "Diesel", False)),
        ("BMW", "320", "Diesel", ("3 Series", "Diesel", False)),
        ("TOYOTA", "YARIS", "Hybrid Electric (Clean)", ("Yaris", "Hybrid", True)),
        ("AUDI", "A6", "Electric Diesel", ("A6", "Diesel", True)),
    ],
)
def test_lookup_resolves_model_and_hybrid_kind(stub, workspace, guide_market, make, model, fuel, expected):
    description = {"make": make, "model": model, "fuelType": fuel, "engineSize": "1968" if "Diesel" in fuel else "1498"}
    stub.vehicles["ZZ68ZZG"] = make_vehicle("ZZ68ZZG", [make_test("2026-06-15", 40_000)]) | description
    appraisal = look_up_draft(workspace, guide_market, "ZZ68ZZG").appraisal
    assert (appraisal.vehicle["model"], appraisal.vehicle["fuel"], "fuel" in appraisal.assumed_fields) == expected


def test_record_is_saved_with_appraisal(workspace, guide_market):
    draft = look_up_draft(workspace, guide_market, "ZZ68ZZE")
    dealer_service.save_draft_appraisal(workspace, guide_market, draft)
    [saved] = appraisals.search_appraisals(workspace.database).appraisals
    assert saved.appraisal == draft.appraisal and saved.appraisal.mot_record.retrieved_on == date.today()


def test_lookup_command_prints_json(workspace, capsys):
    cli.run_command(cli.build_parser().parse_args(["lookup", VIN, "--json"]))
    assert json.loads(capsys.readouterr().out) == {
        "make": "Ford",
        "model": "Focus",
        "trim": "ZETEC",
        "year": 2019,
        "fuel": "Petrol",
        "engine_size": 1.0,
        "first_registered": "2019-01-21",
        "last_mileage": 40_000,
        "mot_expiry": "2027-06-15",
        "warnings": [],
    }

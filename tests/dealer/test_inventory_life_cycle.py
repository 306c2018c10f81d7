"""A stateful property test of the stock's life cycle, against a model of the real forecourt."""

from dataclasses import dataclass
from datetime import date

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.inventory import DamageMark, InventoryItem
from leafsim.dealer.inventory_diff import compute_inventory_diff
from leafsim.dealer.inventory_matching import list_possible_duplicates
from leafsim.dealer.inventory_merge import apply_edits
from leafsim.dealer.saved_appraisal import BOUGHT, OPEN, SavedAppraisal
from leafsim.storage import appraisals, inventory
from leafsim.storage.database import InMemoryDatabase
from tests.factories import FIESTA

INDICES = st.integers(0, 99)
AMOUNTS = st.integers(50, 90).map(lambda hundreds: hundreds * 100)


@dataclass
class Car:
    """A real car. All are one model and year, and the derivative, which matching ignores, tells them apart."""

    number: int
    mileage: int
    has_plate_on_list: bool
    is_sold: bool = False
    is_recorded: bool = False
    is_listed: bool = False
    is_damaged: bool = False
    was_reported_damaged: bool = False
    cost: int | None = None
    is_cost_typed: bool = False
    appraisal_id: int | None = None

    @property
    def plate(self):
        return f"AB23 C{self.number}"


class StockLifeCycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.database, self.cars = InMemoryDatabase(), []

    def add_car(self, has_plate_on_list):
        # A car with a plate on the list is alike to all others. One without is alike only to its own records.
        number = len(self.cars)
        self.cars.append(Car(number, 24_000 + number * (1 if has_plate_on_list else 5_000), has_plate_on_list))
        self.cars[-1].mileage += 0 if has_plate_on_list else 5_000
        return self.cars[-1]

    def select_car(self, index, predicate):
        cars = list(filter(predicate, self.cars))
        return cars[index % len(cars)] if cars else None

    def find_item(self, car):
        [item] = [item for item in inventory.load_inventory(self.database).items if item.derivative == str(car.number)]
        return item

    def answer_questions(self):
        """Answer each question truthfully."""
        while pairs := list_possible_duplicates(inventory.load_inventory(self.database).items):
            earlier, later = pairs[0]
            if earlier.derivative == later.derivative:
                inventory.merge_inventory_items(self.database, earlier, later)
            else:
                inventory.update_inventory_item(self.database, apply_edits(later, possible_match_id=None))

    def set_status(self, car, status, price_paid=None):
        [saved] = [row for row in appraisals.search_appraisals(self.database).appraisals if row.id == car.appraisal_id]
        appraisals.set_appraisal_status(self.database, saved, status, price_paid)

    @rule(has_plate_on_list=st.booleans())
    def receive_car(self, has_plate_on_list):
        self.add_car(has_plate_on_list)

    @rule(has_plate=st.booleans(), has_plate_on_list=st.booleans(), price=AMOUNTS)
    def buy_car(self, has_plate, has_plate_on_list, price):
        car, today = self.add_car(has_plate_on_list and has_plate), date.today().isoformat()
        vehicle = FIESTA | {"mileage": car.mileage, "trim": str(car.number)}
        appraisal = Appraisal(vehicle, plate=car.plate if has_plate else "")
        saved = SavedAppraisal(
            today, "", "Fiesta", appraisal, "m", "GBP", "miles", None, None, None, None, "", 1, today
        )
        car.appraisal_id = appraisals.save_appraisal(self.database, saved).id
        self.set_status(car, BOUGHT, price)
        car.cost, car.is_cost_typed, car.is_recorded = price, True, True
        self.answer_questions()

    @rule(index=INDICES, price=AMOUNTS)
    def correct_price_paid(self, index, price):
        if car := self.select_car(index, lambda car: car.appraisal_id and (car.is_listed or car.is_sold)):
            self.set_status(car, OPEN)
            assert self.find_item(car).purchase_price == car.cost
            self.set_status(car, BOUGHT, price)
            car.cost, car.is_cost_typed = price, True

    @rule(index=INDICES, cost=AMOUNTS)
    def type_cost(self, index, cost):
        if car := self.select_car(index, lambda car: car.is_recorded and car.cost != cost):
            inventory.update_inventory_item(self.database, apply_edits(self.find_item(car), purchase_price=cost))
            car.cost, car.is_cost_typed = cost, True

    @rule(index=INDICES)
    def overrule_damage(self, index):
        if car := self.select_car(index, lambda car: car.is_damaged):
            inventory.update_inventory_item(
                self.database, apply_edits(self.find_item(car), damage=DamageMark.OVERRULED)
            )
            car.is_damaged = False

    @rule(index=INDICES)
    def split_and_merge_again(self, index):
        car = self.select_car(index, lambda car: car.is_recorded and self.find_item(car).merged_from)
        if car and not self.find_item(car).left_on:
            inventory.split_inventory_item(self.database, self.find_item(car))
            records = [
                item for item in inventory.load_inventory(self.database).items if item.derivative == str(car.number)
            ]
            inventory.merge_inventory_items(self.database, *records)

    @rule(
        extra_miles=st.sampled_from([0, 12]),
        cost=st.none() | AMOUNTS,
        sold_index=st.none() | INDICES,
        damaged_index=st.none() | INDICES,
        shows_sold_row=st.booleans(),
    )
    def import_list(self, extra_miles, cost, sold_index, damaged_index, shows_sold_row):
        today, rows = date.today().isoformat(), []
        sold_car = sold_index is not None and self.select_car(
            sold_index, lambda car: car.is_recorded and not car.is_sold
        )
        damaged_car = damaged_index is not None and self.select_car(damaged_index, lambda car: not car.is_sold)
        for car in [car for car in self.cars if not car.is_sold]:
            car.is_sold = car is sold_car
            if car.is_sold and car.is_listed and not shows_sold_row:
                continue
            if not (car.is_sold and car.is_listed):
                car.mileage += extra_miles
            is_damaged = car is damaged_car
            row = InventoryItem(
                FIESTA | {"mileage": car.mileage},
                "GBP",
                "miles",
                today,
                registration=car.plate if car.has_plate_on_list else None,
                derivative=str(car.number),
                asking_price=9_000,
                purchase_price=cost,
                damage=DamageMark.DAMAGED if is_damaged else DamageMark.NONE,
                damage_text="Cat N" * is_damaged,
                left_on=today if car.is_sold else None,
            )
            rows.append(row)
            car.is_recorded = car.is_listed = True
            car.cost = car.cost if car.is_cost_typed or cost is None else cost
            if is_damaged and not car.was_reported_damaged:
                car.is_damaged = car.was_reported_damaged = True
        snapshot = inventory.load_inventory(self.database)
        diff = compute_inventory_diff(snapshot.items, rows)
        inventory.save_inventory_import(self.database, diff, snapshot.version, "stock.csv", "GBP", "")
        self.answer_questions()

    @invariant()
    def each_car_has_one_record_with_its_facts(self):
        snapshot = inventory.load_inventory(self.database)
        actual = sorted(
            (
                (int(item.derivative), bool(item.left_on), item.purchase_price, item.is_damaged)
                for item in snapshot.items
            ),
            key=lambda row: row[0],
        )
        assert actual == [(car.number, car.is_sold, car.cost, car.is_damaged) for car in self.cars if car.is_recorded]
        assert not snapshot.corrupt_rows


TestStockLifeCycle = StockLifeCycle.TestCase
TestStockLifeCycle.settings = settings(max_examples=30, stateful_step_count=16)

// If the user types and then clicks without pressing Enter, Streamlit handles the input and the click in either
// order, or drops one. This script commits the input first, and defers the click until the rerun has finished.
(() => {
    if (window.isPendingInputFlushInstalled) return;
    window.isPendingInputFlushInstalled = true;

    const CONTROL_SELECTOR =
        ".stButton button, .stButtonGroup button, [data-testid=stPopoverButton], a[data-testid*=Nav]";
    const VEHICLE_COMBOBOX_SELECTOR = "[class*=st-key-car_] [role=combobox]";
    const MILEAGE_SELECTOR = ".st-key-car_mileage_field input";
    const POLL_INTERVAL_MS = 20;
    const IDLE_THRESHOLD_MS = 80;  // long enough for a rerun to start, including one triggered by another rerun
    const TIMEOUT_MS = 10000;
    const MAX_CLICK_DRIFT_PX = 8;

    let pendingInput = null;  // the input element with uncommitted text
    let isRerunComplete = true;  // whether the rerun for the last committed input has finished
    let lastBusyTime = 0;
    let press = null;  // the control under the pointer when it went down after typing, until that control is clicked
    const deferredClicks = new Map();  // keyed by control, so that a double click is replayed once

    const addCaptureListener = (name, listener) => addEventListener(name, listener, true);
    const isScriptRunning = () =>
        document.querySelector("[data-testid=stApp]").dataset.testScriptState != "notRunning";

    async function replayClicksAfterRerun() {
        isRerunComplete = false;
        const startTime = performance.now();
        while (IDLE_THRESHOLD_MS > performance.now() - lastBusyTime && TIMEOUT_MS > performance.now() - startTime) {
            await new Promise(resolve => setTimeout(resolve, POLL_INTERVAL_MS));
            if (isScriptRunning()) lastBusyTime = performance.now();
        }
        isRerunComplete = true;
        deferredClicks.forEach(locateControl => locateControl()?.click());
        deferredClicks.clear();
    }

    // A rerun may replace the button's element. The locator then finds the new one by its widget key.
    function createControlLocator(control) {
        const key = control.closest(".stElementContainer")?.className.match(/st-key-\S+/);
        return () => control.isConnected ? control : key && document.querySelector(`.${key} .stButton button`);
    }

    function handleInputCommit() {
        if (!pendingInput) return;
        pendingInput = null;
        lastBusyTime = performance.now();
        if (isRerunComplete) replayClicksAfterRerun();
    }

    // A combobox discards typed text unless Enter is pressed, which would leave the previous vehicle's price on screen.
    function commitComboboxInput() {
        if (!pendingInput?.matches(VEHICLE_COMBOBOX_SELECTOR) || !pendingInput.value) return;
        pendingInput.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true, cancelable: true}));
    }

    addCaptureListener("input", event => {
        if (event.target.matches("textarea, input:not([type=checkbox], [type=file])")) pendingInput = event.target;
    });
    addCaptureListener("focusout", event => {
        if (event.isTrusted) handleInputCommit();  // a combobox dispatches a synthetic focusout on each highlight
    });
    addCaptureListener("keydown", event => {
        if (event.key == "Tab") commitComboboxInput();
        if (event.key == "Enter" || event.key == "Escape") handleInputCommit();
    });
    addCaptureListener("pointerdown", event => {
        const control = event.target.closest(CONTROL_SELECTOR);
        const followsTyping = control && event.button == 0 && (pendingInput || !isRerunComplete);
        press = followsTyping ? {control, locateControl: createControlLocator(control), event} : null;
        if (event.target.closest("[role=listbox]")) handleInputCommit();
        else if (!pendingInput?.closest(".stSelectbox")?.contains(event.target)) commitComboboxInput();
        if (event.target.matches(MILEAGE_SELECTOR)) event.target.inputMode = "numeric";  // numeric keypad on a phone
    });
    // If the rerun moves or replaces the control while the mouse button is down, the browser sends it no click.
    addCaptureListener("pointerup", event => {
        if (!press || event.pointerType != "mouse") return;
        const drift = Math.hypot(event.clientX - press.event.clientX, event.clientY - press.event.clientY);
        setTimeout(() => {
            const lostPress = press;
            press = null;
            if (lostPress && MAX_CLICK_DRIFT_PX > drift) lostPress.locateControl()?.click();
        });
    });
    addCaptureListener("click", event => {
        const control = event.target.closest(CONTROL_SELECTOR);
        if (control == press?.control) press = null;
        const opensNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
        if (isRerunComplete || !control || opensNewTab) return;
        event.preventDefault();
        event.stopPropagation();
        deferredClicks.set(control, createControlLocator(control));
    });
})();

// A tour button is replaced by the next step's, so the second click of a double click would skip or interrupt a step.
if (!window.isDoubleClickGuardInstalled) {
    window.isDoubleClickGuardInstalled = true;
    addEventListener("click", event => {
        if (event.detail > 1 && event.target.closest("[class*=st-key-tour_]")) event.stopImmediatePropagation();
    }, true);
}

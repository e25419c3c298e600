"""A pass through a page with the Tab key."""

MAX_TAB_COUNT = 600
START_SCRIPT = """() => {
    const selector = "a[href], button, input, select, textarea, summary, [tabindex]";
    const isTabStop = (element) => element.tabIndex >= 0 && !element.disabled && element.type !== "radio"
        && element.checkVisibility({ visibilityProperty: true });
    const unreached = new Set([...document.querySelectorAll(selector)].filter(isTabStop));
    const describe = (element) => element.outerHTML.slice(0, 120);
    const problems = [];
    let previous = null;
    const checkFocus = () => {
        const element = document.activeElement;
        if (element === document.body) return;
        const style = getComputedStyle(element);
        const isOnTop = ({ x, y, width, height }) => {
            const left = Math.max(x, 0), top = Math.max(y, 0);
            const centreX = (left + Math.min(x + width, innerWidth)) / 2;
            const centreY = (top + Math.min(y + height, innerHeight)) / 2;
            return document.elementsFromPoint(centreX, centreY).slice(0, 1).some((hit) => element.contains(hit));
        };
        if (element !== previous) {
            if (style.outlineStyle === "none" || parseFloat(style.outlineWidth) < 2) {
                problems.push(`no focus indicator: ${describe(element)}`);
            }
            if (![...element.getClientRects()].some(isOnTop)) problems.push(`hidden focus: ${describe(element)}`);
        }
        if (previous?.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_PRECEDING) {
            problems.push(`out of order: ${describe(element)}`);
        }
        unreached.delete(element);
        previous = element;
    };
    const createSentinel = () => Object.assign(document.createElement("span"), { tabIndex: 0 });
    const [first, last] = [createSentinel(), createSentinel()];
    document.body.prepend(first);
    document.body.append(last);
    first.focus();
    return {
        step: () => document.activeElement === last || checkFocus(),
        finish: () => {
            first.remove();
            last.remove();
            return [...problems, ...[...unreached].map((element) => `not reached: ${describe(element)}`)];
        },
    };
}"""


def find_keyboard_problems(page):
    """Tab to the end of `page`. Return the controls that are skipped, out of order or have no visible focus."""
    recorder = page.evaluate_handle(START_SCRIPT)
    for _ in range(MAX_TAB_COUNT):
        page.keyboard.press("Tab")
        if recorder.evaluate("(recorder) => recorder.step()"):
            return recorder.evaluate("(recorder) => recorder.finish()")
    return [f"focus trap at {page.evaluate('document.activeElement.outerHTML')[:120]}"]


def tab_to(locator):
    """Press Tab until `locator` has the focus."""
    element = locator.element_handle()
    for _ in range(MAX_TAB_COUNT):
        if element.evaluate("(element) => element === document.activeElement"):
            return
        locator.page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {locator}")

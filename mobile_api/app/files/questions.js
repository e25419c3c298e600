// The campaign's questions on the capture screen, with their skip logic and bounds.

import { _, createField, createNote, h } from "./dom.js";

const MAX_TEXT_LENGTH = 500;

/** @type {Record<Bound["operator"], {accepts(value: number, limit: number): boolean, formatMessage(limit: number): string}>} */
const OPERATORS = {
  "<": {
    accepts: (value, limit) => value < limit,
    formatMessage: (limit) => _("The number must be less than %(limit)s.", { limit }),
  },
  "<=": {
    accepts: (value, limit) => value <= limit,
    formatMessage: (limit) => _("The number must be at most %(limit)s.", { limit }),
  },
  ">": {
    accepts: (value, limit) => value > limit,
    formatMessage: (limit) => _("The number must be more than %(limit)s.", { limit }),
  },
  ">=": {
    accepts: (value, limit) => value >= limit,
    formatMessage: (limit) => _("The number must be at least %(limit)s.", { limit }),
  },
};

/**
 * Render the questions of `kind`, bound to `answers`. A question that is skipped loses its answer.
 * @param {Question[]} allQuestions a copy that the released app cached has only keys, texts, types and choices
 * @param {KindName} kind
 * @param {Answers} answers
 * @param {() => void} onChange
 */
export function renderQuestions(allQuestions, kind, answers, onChange) {
  const questions = allQuestions.filter(({ kinds }) => kinds?.includes(kind) ?? true);
  const views = questions.map((question) => ({ question, ...createView(question, answers, handleChange) }));

  function handleChange() {
    applySkipLogic();
    onChange();
  }

  function applySkipLogic() {
    for (const { question, element, title, reset } of views) {
      const isAsked = (question.conditions ?? []).every((clause) => clause.some((item) => isMet(item, answers)));
      if (!isAsked && question.key in answers) {
        delete answers[question.key];
        reset();
      }
      element.hidden = !isAsked;
      element.disabled = !isAsked; // which exempts its controls from validation
      const text = question.text.replace(/\$\{([\w.-]+)\}/g, (_match, key) => String(answers[key] ?? "…"));
      title.textContent = question.is_required ? `${text} *` : text;
    }
  }

  applySkipLogic();
  return views.map(({ element }) => element);
}

/** @param {Condition} condition @param {Answers} answers */
function isMet({ key, value, is_negated: isNegated }, answers) {
  const values = [answers[key] ?? []].flat().filter(Boolean);
  const matches = value === "" ? values.length === 0 : values.includes(value);
  return matches !== isNegated;
}

/** @param {Question} question @param {Answers} answers @param {() => void} onChange */
function createView(question, answers, onChange) {
  const title = h("span");
  const hint = question.hint && h("small", question.hint);
  const element = h("fieldset");
  const reset = () => element.replaceChildren(...createContent());

  /** @param {string | string[]} answer */
  function setAnswer(answer) {
    if (answer.length) answers[question.key] = answer;
    else delete answers[question.key];
    onChange();
  }

  /** @returns {Node[]} */
  function createContent() {
    const answer = answers[question.key] ?? "";
    if (question.type === "note") return [h("div", createNote([title, hint]))];
    if (question.type === "multiple_choice") {
      return [h("legend", title, hint), ...createCheckboxes(question, [answer].flat(), setAnswer)];
    }
    const createControl = question.type === "choice" ? createSelect : createInput;
    return [createField([title, hint], createControl(question, String(answer), setAnswer))];
  }

  reset();
  return { element, title, reset };
}

/** @param {Question} question @param {string} value @param {(answer: string) => void} setAnswer */
function createSelect({ choices, choice_names: names, is_required: required }, value, setAnswer) {
  const options = choices.map((choice, index) => new Option(names[index], choice, false, choice === value));
  const select = h("select", { required }, new Option("—", ""), options);
  select.oninput = () => setAnswer(select.value);
  return select;
}

/** @param {Question} question @param {string} value @param {(answer: string) => void} setAnswer */
function createInput({ type, is_required: required, bounds = [] }, value, setAnswer) {
  const isInteger = type === "integer";
  const input = h("input", { type: isInteger ? "number" : type, required, value, maxLength: MAX_TEXT_LENGTH });
  if (type === "number") input.step = "any";

  function checkBounds() {
    const violated = bounds.find(({ operator, limit }) => !OPERATORS[operator].accepts(input.valueAsNumber, limit));
    const isInvalid = violated && input.value !== "";
    input.setCustomValidity(isInvalid ? OPERATORS[violated.operator].formatMessage(violated.limit) : "");
  }

  input.oninput = () => {
    checkBounds();
    setAnswer(input.value.trim());
  };
  checkBounds();
  return input;
}

/** @param {Question} question @param {string[]} selected @param {(answer: string[]) => void} setAnswer */
function createCheckboxes({ choices, choice_names: names, is_required: isRequired }, selected, setAnswer) {
  const checkboxes = choices.map((value) => h("input", { type: "checkbox", value, checked: selected.includes(value) }));
  const listChecked = () => checkboxes.filter(({ checked }) => checked).map(({ value }) => value);

  function checkRequired() {
    const isMissing = isRequired && listChecked().length === 0;
    checkboxes[0].setCustomValidity(isMissing ? _("Choose at least one.") : "");
  }

  for (const checkbox of checkboxes) {
    checkbox.onchange = () => {
      checkRequired();
      setAnswer(listChecked());
    };
  }
  checkRequired();
  return checkboxes.map((checkbox, index) => h("label.check", checkbox, names[index]));
}

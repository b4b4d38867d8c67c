import { inspect } from "node:util";

export const HIDDEN = "[secret]";

/** Text that must not reach a log, a plan or an error. It prints as `[secret]` everywhere. */
export class Secret {
  readonly #value: string;

  constructor(value: string) {
    this.#value = value;
  }

  reveal(): string {
    return this.#value;
  }

  toString(): string {
    return HIDDEN;
  }

  toJSON(): string {
    return HIDDEN;
  }

  [inspect.custom](): string {
    return HIDDEN;
  }
}

/** JSON in which each `Secret` is its text. */
export function revealedJSON(data: unknown): string {
  return JSON.stringify(data, function (key, value) {
    return this[key] instanceof Secret ? this[key].reveal() : value;
  });
}

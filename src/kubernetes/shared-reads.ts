/** For hundreds of drains that ask the same question. Each still gets an answer that is newer than its call. */
export class SharedReads {
  readonly #waiting = new Map<string, Promise<unknown>>();
  readonly #ends = new Map<string, Promise<unknown>>();

  /** One read of a key is under way at a time. All who ask meanwhile share the next. */
  read<Value>(key: string, ask: () => Promise<Value>): Promise<Value> {
    const waiting = this.#waiting.get(key);
    if (waiting) return waiting as Promise<Value>;
    const next = Promise.resolve(this.#ends.get(key)).then(() => {
      this.#waiting.delete(key);
      return ask();
    });
    this.#waiting.set(key, next);
    this.#ends.set(
      key,
      Promise.allSettled([next]).then(() => {}),
    );
    return next;
  }
}

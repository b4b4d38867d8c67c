/** What `read` gives, or undefined if it throws. For input that may be anything, where the reason does not matter. */
export function attempt<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

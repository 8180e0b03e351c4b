/** First in, first out, in constant time. `Array.shift` copies the array once it is large. */
export class Line<T> {
  #arrivals: T[] = [];
  /** Reversed: the next to leave is last. */
  #departures: T[] = [];

  get length(): number {
    return this.#arrivals.length + this.#departures.length;
  }

  push(item: T): void {
    this.#arrivals.push(item);
  }

  pushFront(item: T): void {
    this.#departures.push(item);
  }

  shift(): T | undefined {
    if (this.#departures.length === 0) {
      this.#departures = this.#arrivals.reverse();
      this.#arrivals = [];
    }
    return this.#departures.pop();
  }
}

export { virtualClock } from "../../src/sandbox/clock.ts";

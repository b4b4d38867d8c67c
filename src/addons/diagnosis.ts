export { findUnhealthyAddons as ailingAddons } from "./install/diagnosis.ts";

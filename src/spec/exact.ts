type MappingOf<Shape> = Exclude<Extract<Shape, object>, readonly unknown[]>;
type ItemOf<Shape> = Extract<Shape, readonly unknown[]>[number];

/**
 * `Given`, with `never` for each field that `Shape` lacks. TypeScript itself looks for those only in a literal that is
 * written in the call, and not in one that comes from a variable or from `map`.
 */
export type Exact<Given, Shape> = unknown extends Shape
  ? unknown
  : Given extends readonly (infer Item)[]
    ? readonly Exact<Item, ItemOf<Shape>>[]
    : Given extends object
      ? string extends keyof MappingOf<Shape>
        ? unknown
        : {
            [Key in keyof Given]: Key extends keyof MappingOf<Shape> ? Exact<Given[Key], MappingOf<Shape>[Key]> : never;
          }
      : Given;

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { CODE_SECTIONS } from "../src/base/codes/table.ts";
import { parseCluster } from "../src/spec/load.ts";

const read = (file: string) => readFileSync(file, "utf8");
const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, found = ""]) => found);
const filesIn = (folder: string, ending: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(ending))
    .map((file) => join(folder, file));

const PAGES = ["README.md", "CONTRIBUTING.md", "lab/README.md", ...filesIn("docs", ".md")];

describe("error codes", () => {
  const codes = CODE_SECTIONS.flatMap(({ rows }) => rows.flatMap((row) => row.codes));

  test("start with their subject", () => {
    const STATE_FIRST = /^(bad|cannot|duplicate|invalid|missing|needs|no|not|too|unknown|unsupported|unused)-/;

    expect(codes.filter((code) => !code.includes("-") || STATE_FIRST.test(code))).toEqual([]);
  });

  test("each have one row", () => {
    expect(codes.filter((code, index) => codes.indexOf(code) !== index)).toEqual([]);
  });
});

describe("links", () => {
  const prose = (page: string) => read(page).replace(/^```.*?^```/gms, "");
  const linksOf = (page: string) => captures(prose(page).replace(/`.*?`/g, ""), /\]\((?![a-z]+:)(.+?)\)/g);
  /** As GitHub makes them. */
  const anchorsOf = (page: string) =>
    captures(prose(page), /^#+ (.+)$/gm).map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );

  test.each(PAGES)("of %s lead to files and headings that exist", (page) => {
    const broken = linksOf(page).filter((link) => {
      const [path, anchor] = link.split("#");
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    });

    expect(broken).toEqual([]);
  });

  test("of the README lead to every page of the manual", () => {
    expect(linksOf("README.md").map((link) => join(link))).toEqual(expect.arrayContaining(filesIn("docs", ".md")));
  });
});

describe("cluster files in the pages", () => {
  const clusterFilesOf = (page: string) =>
    captures(read(page), /^```yaml\n(.*?)^```/gms).filter((block) => /^kind: DavitCluster$/m.test(block));

  test("are valid", () => {
    const clusters = PAGES.flatMap((file) => clusterFilesOf(file).map((text) => parseCluster(text, { file })));

    expect(clusters).not.toEqual([]);
    expect(clusters.flatMap(({ problems }) => problems)).toEqual([]);
  });

  test("in the README are the example that `npm start` builds", () => {
    const shown = clusterFilesOf("README.md").map((text) => parseCluster(text).cluster);

    expect(shown).toEqual([parseCluster(read("examples/quickstart.yaml")).cluster]);
  });
});

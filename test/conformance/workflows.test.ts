import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { codesOf, newUser } from "../support/cli.ts";
import { program } from "../support/programs.ts";

const [GITHUB, GITLAB] = ["examples/ci/github-actions.yml", "examples/ci/gitlab-ci.yml"];

test("actionlint accepts the workflow for GitHub, and its scripts", () => {
  const args = ["-shellcheck", program("shellcheck"), GITHUB];

  expect(execFileSync(program("actionlint"), args, { encoding: "utf8" })).toBe("");
});

test("shellcheck accepts the scripts for GitLab", () => {
  const scripts = Object.values(parse(readFileSync(GITLAB, "utf8"))).flatMap(({ script = [] }) => script);

  expect(scripts.length).toBeGreaterThan(3);
  expect(
    execFileSync(program("shellcheck"), ["--shell", "bash", "-"], { input: scripts.join("\n"), encoding: "utf8" }),
  ).toBe("");
});

test.each([GITHUB, GITLAB])("each command of %s gets as far as its file", async (file) => {
  const commands = readFileSync(file, "utf8").match(/(?<=(run:|-) davit )[^>\n]+/g);

  expect(commands).toHaveLength(5);
  for (const command of commands) {
    const words = command.trim().replace('"$FILE"', "absent.yaml").replace(" --markdown", "").split(" ");
    expect(codesOf(await newUser().json(words)), command).toEqual(["file-not-found"]);
  }
});

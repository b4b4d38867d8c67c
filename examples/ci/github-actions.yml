# Copy to .github/workflows/prod.yml. docs/tasks/teams.md explains the steps and the secrets.
name: prod

on:
  pull_request:
    paths: ["clusters/**"]
  push:
    branches: [main]
    paths: ["clusters/**"]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

env:
  FILE: clusters/prod.yaml
  # A tarball from `npm pack`, or a git URL with a commit.
  DAVIT_PACKAGE: ${{ vars.DAVIT_PACKAGE }}
  OS_CLOUD: prod
  OS_CLIENT_CONFIG_FILE: ${{ github.workspace }}/../clouds.yaml

jobs:
  # It holds no store and a login that can only read, so a pull request can do no harm.
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - run: npm install --global "$DAVIT_PACKAGE"
      - run: printenv CLOUDS_YAML > "$OS_CLIENT_CONFIG_FILE"
        env:
          CLOUDS_YAML: ${{ secrets.READER_CLOUDS_YAML }}
      - run: printenv VIEWER > ../viewer
        env:
          VIEWER: ${{ secrets.VIEWER_KUBECONFIG }}
      - run: davit plan "$FILE" --read-only --viewer-kubeconfig ../viewer --out plan.json --markdown > plan.md
      - if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan-${{ github.event.pull_request.head.sha }}
          path: plan.json

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: prod
    concurrency: prod
    permissions:
      actions: read
      contents: read
      pull-requests: read
    steps:
      - uses: actions/checkout@v4
      - run: npm install --global "$DAVIT_PACKAGE"
      - name: Fetch the plan that was reviewed
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq '.[0].head.sha')
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=plan-$head" --jq '.artifacts[0].workflow_run.id')
          gh run download "$run" --name "plan-$head"
        env:
          GH_TOKEN: ${{ github.token }}
      - run: printenv CLOUDS_YAML > "$OS_CLIENT_CONFIG_FILE"
        env:
          CLOUDS_YAML: ${{ secrets.CLOUDS_YAML }}
      # With the file beside it, a plan that was made from anything but what was merged is refused.
      - run: davit apply "$FILE" --plan plan.json
        env:
          DAVIT_STATE: swift://davit/prod
          DAVIT_STATE_KEY: ${{ secrets.DAVIT_STATE_KEY }}
          DAVIT_ACTOR: ${{ github.actor }}

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    environment: prod
    env:
      DAVIT_STATE: swift://davit/prod
      DAVIT_STATE_KEY: ${{ secrets.DAVIT_STATE_KEY }}
    steps:
      - uses: actions/checkout@v4
      - run: npm install --global "$DAVIT_PACKAGE"
      - run: printenv CLOUDS_YAML > "$OS_CLIENT_CONFIG_FILE"
        env:
          CLOUDS_YAML: ${{ secrets.CLOUDS_YAML }}
      - run: davit backup "$FILE"
      - if: ${{ !cancelled() }}
        run: davit plan "$FILE" --check
      - if: ${{ !cancelled() }}
        run: davit status "$FILE" --check

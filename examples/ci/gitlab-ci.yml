# Copy to .gitlab-ci.yml. docs/tasks/teams.md explains the steps and the variables.
# READER_CLOUDS_YAML, VIEWER_KUBECONFIG and CLOUDS_YAML are file variables.
# Protect CLOUDS_YAML, DAVIT_STATE_KEY and API_TOKEN (read_api).
default:
  image: node:22
  before_script:
    - npm install --global "$DAVIT_PACKAGE" # a tarball from `npm pack`, or a git URL with a commit

variables:
  FILE: clusters/prod.yaml
  OS_CLOUD: prod

.with-store:
  environment: prod
  variables:
    OS_CLIENT_CONFIG_FILE: $CLOUDS_YAML
    DAVIT_STATE: swift://davit/prod
    DAVIT_ACTOR: $GITLAB_USER_LOGIN

# It holds no store and a login that can only read, so a merge request can do no harm.
plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: ["clusters/**/*"]
  variables:
    OS_CLIENT_CONFIG_FILE: $READER_CLOUDS_YAML
  script:
    - davit plan "$FILE" --read-only --viewer-kubeconfig "$VIEWER_KUBECONFIG" --out plan.json
  artifacts:
    paths: [plan.json]

apply:
  extends: .with-store
  resource_group: prod
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: ["clusters/**/*"]
  script:
    - |
      api() { curl --fail --silent --show-error --location --header "PRIVATE-TOKEN: $API_TOKEN" "$CI_API_V4_URL/projects/$CI_PROJECT_ID/$1"; }
      pick() { node --print "JSON.parse(fs.readFileSync(0))$1"; }
      request=$(api "repository/commits/$CI_COMMIT_SHA/merge_requests" | pick '[0].iid')
      pipeline=$(api "merge_requests/$request" | pick '.head_pipeline.id')
      job=$(api "pipelines/$pipeline/jobs" | pick '.find((job) => job.name === "plan").id')
      api "jobs/$job/artifacts/plan.json" > plan.json
    # With the file beside it, a plan that was made from anything but what was merged is refused.
    - davit apply "$FILE" --plan plan.json

drift:
  extends: .with-store
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - davit backup "$FILE"
    - davit status "$FILE" --check
    - davit plan "$FILE" --check

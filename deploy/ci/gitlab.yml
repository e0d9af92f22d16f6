# Plans each merge request and the default branch with kl, and applies the latter's plan at the press of a button.
# Copy this to .gitlab-ci.yml.
#
# It needs the masked variables KLD_READ_TOKEN and, protected, KLD_WRITE_TOKEN;
# and KL_IMAGE, an image that holds sh, git, tofu and kl.
stages: [plan, apply]

default:
  image: $KL_IMAGE
  before_script:
    - tofu init -input=false

variables:
  # With the history, kl can tell a revert from a checkout that is out of date.
  GIT_DEPTH: "0"
  TF_HTTP_USERNAME: ci
  FAIL_ON: new-state,stale-checkout,other-variable-files,checkout-differs

plan:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    TF_HTTP_PASSWORD: $KLD_READ_TOKEN
  script:
    - kl plan --fail-on "$FAIL_ON" --out change.klplan
  artifacts:
    paths: [change.klplan]
    # The file holds values from the state, so guests and reporters must not download it.
    access: developer
    expire_in: 1 week

apply:
  stage: apply
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  needs: [plan]
  environment: production
  variables:
    TF_HTTP_PASSWORD: $KLD_WRITE_TOKEN
  script:
    - kl apply change.klplan --fail-on "$FAIL_ON" -lock-timeout=10m

# Plans each merge request and the default branch with kl, and applies the latter's plan at the press of a button.
# Copy this to .gitlab-ci.yml.
#
# It holds no secret. It needs the variable KL_SERVER, which is kld's URL; the variable KL_IMAGE, an image that
# holds sh, git, tofu and kl; and two trusts in kld, whose issuer is the URL of your GitLab:
#
#   kl trust add --env prod --role read --issuer https://gitlab.com --claim project_id=ID
#   kl trust add --env prod --role write --issuer https://gitlab.com --claim project_id=ID --claim ref_type=branch --claim ref=main --claim environment=production
stages: [plan, apply]

default:
  image: $KL_IMAGE
  id_tokens:
    KL_ID_TOKEN:
      aud: $KL_SERVER
  before_script:
    - kl tofu init -input=false

variables:
  # With the history, kl can tell a revert from a checkout that is out of date.
  GIT_DEPTH: "0"
  FAIL_ON: new-state,stale-checkout,other-variable-files,checkout-differs

plan:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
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
  script:
    - kl apply change.klplan --fail-on "$FAIL_ON" -lock-timeout=10m

# Has Atlantis plan and apply through kl. Give this to the server with --repo-config.
#
# The server needs kl-tofu and tofu on its PATH, and TF_HTTP_USERNAME and TF_HTTP_PASSWORD, a write token,
# in its environment. For Terraform, write kl-terraform.
repos:
  - id: /.*/
    workflow: kld
    apply_requirements: [approved]

workflows:
  kld:
    plan:
      steps:
        - env:
            name: KL_FAIL_ON
            value: new-state,stale-checkout,other-variable-files,checkout-differs
        # Left out silently, a comment's -target or -destroy would give another plan than was asked for.
        - run: test -z "${COMMENT_ARGS:-}" || { echo "This workflow takes no arguments in a comment."; exit 1; }
        # Atlantis clones one commit. With the history, kl can tell a revert from a branch that is out of date.
        - run: git fetch --quiet --depth=2147483647 origin
        - run:
            command: kl-tofu init -input=false -no-color
            output: hide
        - run:
            command: kl-tofu plan -input=false -no-color -out="$PLANFILE"
            output: strip_refreshing
    apply:
      steps:
        - env:
            name: KL_FAIL_ON
            value: new-state,stale-checkout,other-variable-files,checkout-differs
        - run: kl-tofu apply -input=false -no-color -lock-timeout=10m "$PLANFILE"
    policy_check:
      steps:
        - run: kl-tofu show -json "$PLANFILE" >"$SHOWFILE"
        - policy_check

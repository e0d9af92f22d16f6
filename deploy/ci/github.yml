# Plans each pull request with kl, and applies main. Copy this to .github/workflows/kld.yml.
#
# It holds no secret. It needs the variable KL_SERVER, which is kld's URL; the variable KL_ARCHIVE_URL, from which it
# downloads kld_VERSION_linux_amd64.tar.gz; the environment "production", limited to main; and two trusts in kld:
#
#   kl trust add --env prod --role read --issuer https://token.actions.githubusercontent.com --claim repository_id=ID
#   kl trust add --env prod --role write --issuer https://token.actions.githubusercontent.com --claim repository_id=ID --claim ref=refs/heads/main --claim environment=production
name: kld

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  KL_ARCHIVE_URL: ${{ vars.KL_ARCHIVE_URL }}
  KL_SERVER: ${{ vars.KL_SERVER }}
  FAIL_ON: new-state,stale-checkout,other-variable-files,checkout-differs

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          # With the history, kl can tell a revert from a checkout that is out of date.
          fetch-depth: 0
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - name: Install kl
        shell: bash
        run: |
          mkdir -p "$RUNNER_TEMP/kl"
          curl -fsSL "$KL_ARCHIVE_URL" | tar -xz -C "$RUNNER_TEMP/kl"
          echo "$RUNNER_TEMP/kl" >>"$GITHUB_PATH"
      - name: Plan
        run: |
          kl tofu init -input=false
          kl plan --fail-on "$FAIL_ON" --out "$RUNNER_TEMP/change.klplan"
          kl show "$RUNNER_TEMP/change.klplan" --markdown >"$RUNNER_TEMP/comment.md"
      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/comment.md"

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          # The tip, and not the commit that started the job: an older checkout would undo newer merges.
          ref: main
          fetch-depth: 0
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - name: Install kl
        shell: bash
        run: |
          mkdir -p "$RUNNER_TEMP/kl"
          curl -fsSL "$KL_ARCHIVE_URL" | tar -xz -C "$RUNNER_TEMP/kl"
          echo "$RUNNER_TEMP/kl" >>"$GITHUB_PATH"
      - name: Apply
        # With exec, kl itself gets the signal when the job is cancelled.
        run: |
          kl tofu init -input=false
          exec kl apply --auto-approve --fail-on "$FAIL_ON" -lock-timeout=10m

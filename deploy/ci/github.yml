# Plans each pull request with kl, and applies main. Copy this to .github/workflows/kld.yml.
#
# It needs the secrets KLD_READ_TOKEN and, in the environment "production", KLD_WRITE_TOKEN;
# and the variable KL_ARCHIVE_URL, from which it downloads kld_VERSION_linux_amd64.tar.gz.
name: kld

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  KL_ARCHIVE_URL: ${{ vars.KL_ARCHIVE_URL }}
  TF_HTTP_USERNAME: ci
  FAIL_ON: new-state,stale-checkout,other-variable-files,checkout-differs

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    env:
      TF_HTTP_PASSWORD: ${{ secrets.KLD_READ_TOKEN }}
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
          tofu init -input=false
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
    env:
      TF_HTTP_PASSWORD: ${{ secrets.KLD_WRITE_TOKEN }}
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
          tofu init -input=false
          exec kl apply --auto-approve --fail-on "$FAIL_ON" -lock-timeout=10m

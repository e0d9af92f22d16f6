version: "2"
run:
  tests: true
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # The directions in which packages may import each other. An entry under "deny" is a prefix.
    depguard:
      rules:
        scope-is-pure:
          files: ["${base-path}/internal/kl/plan/scope/**", "!$test"]
          deny:
            - { pkg: os, desc: "a scope is a pure function of its seeds and findings" }
            - { pkg: net, desc: "a scope is a pure function of its seeds and findings" }
            - { pkg: kld/internal/kl/client, desc: "only the rounds ask kld" }
            - { pkg: kld/internal/kl/engine, desc: "only the rounds run the binary" }
        kl:
          files: ["${base-path}/cmd/kl/**", "${base-path}/internal/kl/**", "!$test"]
          deny:
            - { pkg: kld/internal/kld, desc: kl reaches kld only over HTTP }
            - { pkg: kld/pkg/store, desc: kl reaches the database only through kld }
            - { pkg: github.com/jackc/pgx, desc: kl reaches the database only through kld }
            - { pkg: github.com/gin-gonic/gin, desc: kl links no server library }
        kld:
          files: ["${base-path}/cmd/kld/**", "${base-path}/internal/kld/**", "!$test"]
          deny:
            - { pkg: kld/internal/kl/, desc: what both programs need belongs directly under internal/ }
        shared:
          files: ["${base-path}/internal/**", "!${base-path}/internal/kl/**", "!${base-path}/internal/kld/**", "!${base-path}/internal/testkit/**"]
          deny:
            - { pkg: kld/internal/kl/, desc: a package that both programs use depends on neither }
            - { pkg: kld/internal/kld/, desc: a package that both programs use depends on neither }
            - { pkg: kld/pkg/store, desc: kl links this package and must not link the store }
            - { pkg: github.com/jackc/pgx, desc: kl links this package and must not link a database driver }
            - { pkg: github.com/gin-gonic/gin, desc: kl links this package and must not link a server library }
        pkg:
          files: ["${base-path}/pkg/**", "${base-path}/schema/**", "!$test"]
          deny:
            - { pkg: kld/internal, desc: other modules must be able to import all that pkg/ names }
        testkit:
          files: ["${base-path}/cmd/**", "${base-path}/internal/**", "!${base-path}/internal/testkit/**", "!$test"]
          deny:
            - { pkg: kld/internal/testkit, desc: "only tests, bench/, demo/ and e2e/ use the test kit" }
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt

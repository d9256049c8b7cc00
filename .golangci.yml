version: "2"
run:
  build-tags: [oracle, release]
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - exhaustive
    - gocritic
    - gocyclo
    - lll
    - misspell
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocritic:
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard:
          failOn: all
          rules: ${base-path}/internal/tools/lintrules/rules.go
    gocyclo:
      min-complexity: 25
    lll:
      line-length: 120
      tab-width: 4
formatters:
  enable: [gofmt, golines]
  settings:
    golines:
      max-len: 120
      tab-len: 4
      reformat-tags: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

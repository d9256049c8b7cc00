//go:build ruleguard

package browser

// golangci-lint type-checks internal/tools/lintrules in the module that it lints, so go.mod must require this package.
import _ "github.com/quasilyte/go-ruleguard/dsl"

//go:build ruleguard

// Package lintrules has the project's lint rules, which golangci-lint runs through gocritic's ruleguard checker.
package lintrules

import "github.com/quasilyte/go-ruleguard/dsl"

// rejectAssignmentInHeader reports an assignment as the initial statement of an if or a switch. gocritic's initClause
// checker reports the other statements that change state there: calls, increments and sends.
func rejectAssignmentInHeader(m dsl.Matcher) {
	m.Match(
		`$*_ = $*_`, `$_ += $_`, `$_ -= $_`, `$_ *= $_`, `$_ /= $_`, `$_ %= $_`,
		`$_ &= $_`, `$_ |= $_`, `$_ ^= $_`, `$_ &^= $_`, `$_ <<= $_`, `$_ >>= $_`,
	).
		Where(m["$$"].Node.Parent().Is("IfStmt") || m["$$"].Node.Parent().Is("SwitchStmt")).
		Report(`this header changes state; move the assignment to a separate line`)
}

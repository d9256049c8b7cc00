package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// exemptPathPattern matches the code whose floating-point results may differ between architectures: the benchmarks.
var exemptPathPattern = regexp.MustCompile(`internal/tools/bench/`)

// violationFixture is a package with a violation that each check must report, so that no check passes vacuously.
const violationFixture = "internal/tools/dist/testdata/fused"

var (
	// exactMathPattern matches the names in package math that are constants or exactly rounded functions.
	exactMathPattern = regexp.MustCompile(`^(Abs|Ceil|Copysign|Float64bits|Float64frombits|Floor|Frexp|Inf|IsInf|` +
		`IsNaN|Ldexp|Mod|Modf|NaN|Nextafter|Pow10|Round|RoundToEven|Signbit|Sqrt|Trunc|Max\w*|Min\w*|Pi|Ln2)$`)
	inexactRandomFunctions = []string{"ExpFloat64", "NormFloat64", "NewZipf"}
	inexactImportPattern   = regexp.MustCompile(`^"(math/cmplx|gonum\.org/)`)
)

// isInexact reports whether node imports or refers to code whose results may differ between architectures. Importing
// math under an alias also counts, because an alias would hide references to math.
func isInexact(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.ImportSpec:
		return inexactImportPattern.MatchString(node.Path.Value) || node.Path.Value == `"math"` && node.Name != nil
	case *ast.SelectorExpr:
		qualifier, _ := node.X.(*ast.Ident)
		isInexactMath := qualifier != nil && qualifier.Name == "math" && !exactMathPattern.MatchString(node.Sel.Name)
		return isInexactMath || slices.Contains(inexactRandomFunctions, node.Sel.Name)
	}
	return false
}

// The results of functions such as math.Exp, math.Log and math.Pow differ between architectures in their last bits.
func TestOnlyExactFunctionsAreCalled(t *testing.T) {
	sourceTree, fileSet := os.DirFS(testenv.FindModuleRoot(t)), token.NewFileSet()
	var positions []string
	err := fs.WalkDir(sourceTree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file := must(parser.ParseFile(fileSet, name, must(fs.ReadFile(sourceTree, name)), parser.SkipObjectResolution))
		for node := range ast.Preorder(file) {
			if isInexact(node) {
				positions = append(positions, fileSet.Position(node.Pos()).String())
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	reportViolations(t, positions, "the result can differ between architectures; use only + - * / and math.Sqrt")
}

// reportViolations fails t with message for each of positions that is neither exempt nor in violationFixture. It also
// fails t if no position is in violationFixture.
func reportViolations(t *testing.T, positions []string, message string) {
	t.Helper()
	hasFixtureViolation := false
	for _, position := range slices.Compact(slices.Sorted(slices.Values(positions))) {
		if strings.Contains(position, violationFixture) {
			hasFixtureViolation = true
		} else if !exemptPathPattern.MatchString(position) {
			t.Errorf("%s: %s", position, message)
		}
	}
	if !hasFixtureViolation {
		t.Errorf("got no violation in %s, expected one", violationFixture)
	}
}

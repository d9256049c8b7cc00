package limits

import (
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// loadLimits returns the value of every constant in limits.go, keyed by name.
func loadLimits(t *testing.T) map[string]int64 {
	t.Helper()
	fileSet := token.NewFileSet()
	file, err := parser.ParseFile(fileSet, "limits.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	config := types.Config{Importer: importer.ForCompiler(fileSet, "source", nil)}
	checkedPackage, err := config.Check("limits", fileSet, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	limitsByName := map[string]int64{}
	for _, name := range checkedPackage.Scope().Names() {
		if limit, ok := checkedPackage.Scope().Lookup(name).(*types.Const); ok {
			limitsByName[name], _ = constant.Int64Val(limit.Val())
		}
	}
	return limitsByName
}

func TestManualDocumentsEveryLimit(t *testing.T) {
	page, err := os.ReadFile("../../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	unitMultipliers := map[string]int64{
		"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "PiB": 1 << 50,
		"second": int64(time.Second), "hours": int64(time.Hour),
	}
	limitsByName, isDocumented := loadLimits(t), map[string]bool{}
	limitPattern := regexp.MustCompile(`(\d[\d,]*) (?:(\w+) )?<!-- (\w+) -->`)
	for _, match := range limitPattern.FindAllStringSubmatch(string(page), -1) {
		documentedValue, err := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 64)
		name := match[3]
		isDocumented[name] = true
		if err != nil || documentedValue*max(unitMultipliers[match[2]], 1) != limitsByName[name] {
			t.Errorf("docs/limits.md: got %q, expected the value %d", match[0], limitsByName[name])
		}
	}
	for name := range limitsByName {
		if !isDocumented[name] {
			t.Errorf("docs/limits.md does not document %s", name)
		}
	}
}

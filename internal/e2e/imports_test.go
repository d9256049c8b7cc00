package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "github.com/kvlens/kvlens/"

// An importRule forbids dependencies from one set of packages to another. Its patterns match import paths
// relative to the module.
type importRule struct {
	importerPattern, forbiddenPattern string
	// directOnly allows a dependency through other packages.
	directOnly bool
}

// CONTRIBUTING.md documents the reason for each rule.
var importRules = []importRule{
	{
		importerPattern:  `simulate/internal/.*|internal/deployment(/catalog|/costmodel)?|internal/workload(/prefix)?`,
		forbiddenPattern: `(trace|internal/chat|internal/config)(/.*)?`,
	},
	{importerPattern: `hashchain|trace|simulate|report`, forbiddenPattern: `internal/config(/.*)?`},
	{importerPattern: `internal/render(/.*)?`, forbiddenPattern: `internal/config(/.*)?`, directOnly: true},
	{importerPattern: `hashchain`, forbiddenPattern: `.*`},
	{importerPattern: `internal/util/.*`, forbiddenPattern: `trace|simulate|report|internal/[^u].*`},
}

func matchesPackage(pattern, importPath string) bool {
	return regexp.MustCompile("^" + regexp.QuoteMeta(modulePrefix) + "(" + pattern + ")$").MatchString(importPath)
}

func TestPackagesFollowTheImportRules(t *testing.T) {
	packages := listPackages(t)
	for _, rule := range importRules {
		importerCount := 0
		for _, importer := range packages {
			if !matchesPackage(rule.importerPattern, importer.ImportPath) {
				continue
			}
			importerCount++
			dependencies := importer.Deps
			if rule.directOnly {
				dependencies = importer.Imports
			}
			violations := slices.DeleteFunc(slices.Clone(dependencies), func(dependency string) bool {
				return !matchesPackage(rule.forbiddenPattern, dependency)
			})
			if len(violations) > 0 {
				t.Errorf("%s must not depend on:\n%s", importer.ImportPath, strings.Join(violations, "\n"))
			}
		}
		hasForbiddenPackage := slices.ContainsFunc(packages, func(pkg packageMetadata) bool {
			return matchesPackage(rule.forbiddenPattern, pkg.ImportPath)
		})
		if importerCount == 0 || !hasForbiddenPackage {
			t.Errorf("the rule %+v matches no package; update its patterns", rule)
		}
	}
}

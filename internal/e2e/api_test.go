package e2e

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	apiPath   = "testdata/api.txt"
	apiHeader = "# The exported Go API, one promise a line. " +
		"KVLENS_UPDATE=1 go test -run TestExportedAPI . rewrites it.\n" +
		"# A line that is removed or changed BREAKS IMPORTERS. A line that is added has to last.\n" +
		"# Run that command in internal/e2e. It adds lines, and fails if one would be removed.\n"
)

// TestExportedAPI compares the declarations of every package that another module can import with testdata/api.txt.
func TestExportedAPI(t *testing.T) {
	var currentLines []string
	for _, pkg := range loadPublicPackages(t) {
		currentLines = append(currentLines, listDeclarations(pkg)...)
	}
	slices.Sort(currentLines)
	for _, line := range currentLines {
		if strings.Contains(line, "/internal/") {
			t.Errorf("the declaration references an internal type, which importers cannot use: %s", line)
		}
	}
	storedText := strings.TrimPrefix(string(readFile(t, apiPath)), apiHeader)
	storedLines := strings.Split(strings.TrimSpace(storedText), "\n")
	if removedLines := subtractLines(storedLines, currentLines); removedLines != "" {
		t.Fatalf("removing or changing these declarations BREAKS IMPORTERS; restore them, and add a new name:\n%s",
			removedLines)
	}
	if os.Getenv("KVLENS_UPDATE") != "" {
		writeFile(t, apiPath, apiHeader+strings.Join(currentLines, "\n")+"\n")
	} else if addedLines := subtractLines(currentLines, storedLines); addedLines != "" {
		t.Errorf("these names are new; unexport them, or add them to %s with KVLENS_UPDATE=1:\n%s", apiPath, addedLines)
	}
}

// subtractLines returns the lines that are not in excludedLines, joined by newlines.
func subtractLines(lines, excludedLines []string) string {
	isExcluded := func(line string) bool { return slices.Contains(excludedLines, line) }
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), isExcluded), "\n")
}

// loadPublicPackages type-checks and returns the packages that another module can import.
func loadPublicPackages(t *testing.T) (packages []*types.Package) {
	t.Helper()
	fileSet, exportDataPaths := token.NewFileSet(), map[string]string{}
	openExportData := func(importPath string) (io.ReadCloser, error) { return os.Open(exportDataPaths[importPath]) }
	typesConfig := types.Config{IgnoreFuncBodies: true, Importer: importer.ForCompiler(fileSet, "gc", openExportData)}
	for _, metadata := range listPackages(t) {
		exportDataPaths[metadata.ImportPath] = metadata.Export
		if metadata.DepOnly || metadata.Name == "main" || strings.Contains(metadata.ImportPath, "/internal/") {
			continue
		}
		files := make([]*ast.File, len(metadata.GoFiles))
		for i, name := range metadata.GoFiles {
			file, err := parser.ParseFile(fileSet, filepath.Join(metadata.Dir, name), nil, 0)
			requireNoError(t, err)
			files[i] = file
		}
		pkg, err := typesConfig.Check(metadata.ImportPath, fileSet, files, nil)
		requireNoError(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// A declarationList collects the lines of testdata/api.txt for one package.
type declarationList struct {
	pkg   *types.Package
	lines []string
}

// listDeclarations returns one line for each exported name, field and method of pkg.
func listDeclarations(pkg *types.Package) []string {
	list := declarationList{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			list.addLine(name, "const", list.formatType(object.Type()), "=", object.Val().ExactString())
		case *types.TypeName:
			list.addType(name, object.Type())
		case *types.Var:
			list.addLine(name, "var", list.formatType(object.Type()))
		default:
			list.addLine(name, list.formatType(object.Type()))
		}
	}
	return list.lines
}

func (l *declarationList) addLine(name string, words ...string) {
	l.lines = append(l.lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s", l.pkg.Name(), name, strings.Join(words, " "))))
}

func (l *declarationList) addType(name string, namedType types.Type) {
	switch underlyingType := namedType.Underlying().(type) {
	case *types.Struct:
		l.addLine(name, "type struct")
		for i := range underlyingType.NumFields() {
			field, kind := underlyingType.Field(i), "field"
			if field.Embedded() {
				kind = "embedded"
			}
			if field.Exported() {
				l.addLine(name+"."+field.Name(), kind, l.formatType(field.Type()), underlyingType.Tag(i))
			}
		}
	case *types.Interface:
		isUnexported := func(method *types.Func) bool { return !method.Exported() }
		if slices.ContainsFunc(slices.Collect(underlyingType.Methods()), isUnexported) {
			l.addLine(name, "type interface, which importers cannot implement")
		} else { // adding a method would break the importers that implement the interface
			l.addLine(name, "type", l.formatType(underlyingType))
		}
	default:
		l.addLine(name, "type", l.formatType(underlyingType))
	}
	valueMethods := types.NewMethodSet(namedType)
	for method := range valueMethods.Methods() {
		if method.Obj().Exported() {
			l.addLine(name+"."+method.Obj().Name(), "method", l.formatType(method.Type()))
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(namedType)).Methods() {
		if method.Obj().Exported() && valueMethods.Lookup(nil, method.Obj().Name()) == nil {
			l.addLine(name+"."+method.Obj().Name(), "pointer method", l.formatType(method.Type()))
		}
	}
}

// formatType formats goType without parameter names, which are not part of the API. A type of an internal package is
// qualified by its import path.
func (l *declarationList) formatType(goType types.Type) string {
	if signature, ok := goType.(*types.Signature); ok && signature.TypeParams() == nil {
		goType = types.NewSignatureType(nil, nil, nil,
			removeNames(signature.Params()), removeNames(signature.Results()), signature.Variadic())
	}
	return types.TypeString(goType, func(pkg *types.Package) string {
		switch {
		case pkg == l.pkg:
			return ""
		case strings.Contains(pkg.Path(), "/internal/"):
			return pkg.Path()
		}
		return pkg.Name()
	})
}

func removeNames(parameters *types.Tuple) *types.Tuple {
	var unnamedParameters []*types.Var
	for parameter := range parameters.Variables() {
		unnamedParameters = append(unnamedParameters, types.NewParam(token.NoPos, nil, "", parameter.Type()))
	}
	return types.NewTuple(unnamedParameters...)
}

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const modulePath = "github.com/kvlens/kvlens"

// newGoCommand returns a go command for p that overrides every user setting that would change the binary. No variable
// is set to the empty string, because go would then use the value from "go env -w".
func (p platform) newGoCommand(args ...string) *exec.Cmd {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOOS="+p.goos, "GOARCH="+p.goarch, "CGO_ENABLED=0", "GOAMD64=v1",
		"GOARM64=v8.0", "GOFIPS140=off", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false")
	return command
}

// runGo runs the go command for p and returns its standard output, without leading and trailing white space.
func (p platform) runGo(args ...string) (string, error) {
	command := p.newGoCommand(args...)
	command.Stderr = os.Stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// buildBinary returns the stripped kvlens executable for p.
func (p platform) buildBinary(version string) (binary archiveFile, err error) {
	tempDirectory, err := os.MkdirTemp("", "kvlens-dist")
	if err != nil {
		return binary, err
	}
	binary = archiveFile{name: "kvlens", mode: 0o755}
	if p.goos == "windows" {
		binary.name += ".exe"
	}
	path := filepath.Join(tempDirectory, binary.name)
	_, err = p.runGo("build", "-ldflags", "-s -w -X "+modulePath+"/cmd.version="+version, "-o", path, ".")
	if err == nil {
		binary.content, err = os.ReadFile(path)
	}
	return binary, errors.Join(err, os.RemoveAll(tempDirectory))
}

var licenseNamePattern = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|ofl|patents)`)

// collectLicenses concatenates the licenses of Go and of every module linked into the binary. Most licenses require
// that their text is distributed with the binary.
func (p platform) collectLicenses() (archiveFile, error) {
	const moduleFormat = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
	licenses := archiveFile{name: "THIRD_PARTY_LICENSES.txt", mode: 0o644}
	goRoot, rootErr := p.runGo("env", "GOROOT")
	moduleList, listErr := p.runGo("list", "-deps", "-f", moduleFormat, ".")
	if err := errors.Join(rootErr, listErr); err != nil {
		return licenses, err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq("Go "+goRoot+"\n"+moduleList, "\n"))) {
		moduleName, directory, _ := strings.Cut(line, " ")
		files, err := readFiles(os.DirFS(directory), licenseNamePattern.MatchString)
		if err != nil {
			return licenses, err
		}
		if len(files) == 0 {
			return licenses, fmt.Errorf("%s has no license file in %s", moduleName, directory)
		}
		for _, file := range files {
			licenses.content = fmt.Appendf(licenses.content, "==== %s: %s\n\n%s\n", moduleName, file.name, file.content)
		}
	}
	return licenses, nil
}

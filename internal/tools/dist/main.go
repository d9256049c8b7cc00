// Command dist builds the release archives and their checksums. It must run in the module's root directory. The same
// source tree, version and Go toolchain produce the same bytes.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A platform is a pair of GOOS and GOARCH values.
type platform struct{ goos, goarch string }

func (p platform) String() string { return p.goos + "/" + p.goarch }

var platforms = []platform{
	{"darwin", "amd64"}, {"darwin", "arm64"},
	{"linux", "amd64"}, {"linux", "arm64"},
	{"windows", "amd64"}, {"windows", "arm64"},
}

func main() {
	version := flag.String("version", "", "the version for kvlens --version and for the archive names")
	outputDirectory := flag.String("o", "dist", "the output directory")
	platformName := flag.String("platform", "", "build only for this platform, such as linux/arm64")
	flag.Parse()
	if err := buildRelease(*version, *outputDirectory, *platformName); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

var versionPattern = regexp.MustCompile(`^[\w.+-]+$`)

// buildRelease writes checksums.txt and the archive of platformName to outputDirectory. If platformName is empty, it
// writes the archives of all platforms.
func buildRelease(version, outputDirectory, platformName string) error {
	if !versionPattern.MatchString(version) {
		return fmt.Errorf("invalid -version %s; use a version such as v1.0.0", humanize.QuoteInput(version))
	}
	selectedPlatforms := slices.DeleteFunc(slices.Clone(platforms), func(p platform) bool {
		return platformName != "" && p.String() != platformName
	})
	if len(selectedPlatforms) == 0 {
		return fmt.Errorf("unknown -platform %s; use one of %v", humanize.QuoteInput(platformName), platforms)
	}
	if err := os.MkdirAll(outputDirectory, 0o777); err != nil {
		return err
	}
	var checksums strings.Builder
	for _, p := range selectedPlatforms {
		name, archive, err := p.buildArchive(version)
		if err == nil {
			err = os.WriteFile(filepath.Join(outputDirectory, name), archive, 0o666)
		}
		if err != nil {
			return fmt.Errorf("%v: %w", p, err)
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(outputDirectory, name))
	}
	return os.WriteFile(filepath.Join(outputDirectory, "checksums.txt"), []byte(checksums.String()), 0o666)
}

// buildArchive returns the file name and content of the archive for p. The archive's top-level directory is name
// without the extension.
func (p platform) buildArchive(version string) (name string, content []byte, err error) {
	binary, err := p.buildBinary(version)
	if err != nil {
		return "", nil, err
	}
	documents, documentsErr := readDocuments(os.DirFS("."))
	licenses, licensesErr := p.collectLicenses()
	if err := errors.Join(documentsErr, licensesErr); err != nil {
		return "", nil, err
	}
	name = fmt.Sprintf("kvlens_%s_%s_%s", version, p.goos, p.goarch)
	files := append([]archiveFile{binary, licenses}, documents...)
	if p.goos == "windows" {
		content, err = createZip(name, files)
		return name + ".zip", content, err
	}
	content, err = createTarGzip(name, files)
	return name + ".tar.gz", content, err
}

package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/trace"
)

func isOutputFlag(arg string) bool {
	return arg == "-o" || arg == "--output" || strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, "-out")
}

// checkOutputGlob prevents overwriting day1.jsonl in "-o day1.jsonl day2.jsonl", the shell's expansion of "-o
// day*.jsonl". A check of the file's content cannot detect the missing output path if output and input have the same
// format.
func checkOutputGlob(args []string, files *outfile.Set) error {
	for i, arg := range args[:max(len(args)-2, 0)] {
		outputPath, inputPath := args[i+1], args[i+2]
		if !isOutputFlag(arg) || !isRegularFile(outputPath) {
			continue
		}
		globErr := fmt.Errorf("%s would overwrite %s, which may be the first match of a shell pattern; "+
			"add an output path after %[1]s, or move %[1]s %[2]s to the end to overwrite that file", arg, outputPath)
		firstPath := outfile.TrimCompressionExtension(outputPath)
		secondPath := outfile.TrimCompressionExtension(inputPath)
		switch {
		case firstPath == secondPath:
		case digitsPattern.ReplaceAllString(firstPath, "0") == digitsPattern.ReplaceAllString(secondPath, "0"):
			return globErr
		case canMatchSameGlob(firstPath, secondPath) && haveSameTraceFormat(outputPath, inputPath):
			files.PinContent(outputPath, globErr) // an intended output path can also match such a glob
		}
	}
	return nil
}

var (
	digitsPattern = regexp.MustCompile(`\d+`)
	// namePrefixPattern matches the first word of a file name's stem, and the separator after that word.
	namePrefixPattern = regexp.MustCompile(`^[^-_.]+[-_.]`)
)

// canMatchSameGlob reports whether a shell could expand "*/NAME" or "WORD-*" to firstPath followed by secondPath.
func canMatchSameGlob(firstPath, secondPath string) bool {
	findPrefix := func(path string) string {
		return namePrefixPattern.FindString(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	}
	switch {
	case strings.ToLower(firstPath) > strings.ToLower(secondPath):
		return false
	case filepath.Dir(firstPath) == filepath.Dir(secondPath):
		return findPrefix(firstPath) != "" && findPrefix(firstPath) == findPrefix(secondPath)
	}
	const separator = string(filepath.Separator)
	return filepath.Base(firstPath) == filepath.Base(secondPath) &&
		strings.Count(firstPath, separator) == strings.Count(secondPath, separator)
}

func haveSameTraceFormat(firstPath, secondPath string) bool {
	format := trace.DetectFormat(firstPath)
	// Format detection would consume the start of a pipe.
	return format != "" && isRegularFile(secondPath) && trace.DetectFormat(secondPath) == format
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Package chat converts logged requests to the token ids that vLLM's server would pass to its engine, or to bytes if
// there is no tokenizer, and explains why two prompts of a session diverge. docs/tokenizer.md describes the rules.
package chat

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

const tokenizerFileName = "tokenizer.json"

// A ModelDirectory is the directory of a Hugging Face model. The files are read once, when text is first tokenized.
type ModelDirectory struct {
	// Name is the model's id if the directory is in the Hugging Face cache, and otherwise the directory's base name.
	Name          string
	path          string
	loadModelOnce func() (*model, error)
}

// FindModelDirectory returns the model directory that name identifies. name is a directory, the path of a
// tokenizer.json, or the id of a model in the Hugging Face cache.
func FindModelDirectory(name string) (*ModelDirectory, error) {
	directoryPath := name
	switch info, err := os.Stat(name); {
	case err != nil:
		directoryPath, err = findSnapshot(name)
		if err != nil {
			return nil, err
		}
	case info.IsDir():
	case infile.HasFileName(name, tokenizerFileName):
		directoryPath = filepath.Dir(name)
	default:
		return nil, fmt.Errorf("the path is a file; specify the model directory, which contains %s", tokenizerFileName)
	}
	if directory := OpenModelDirectory(directoryPath); directory != nil {
		return directory, nil
	}
	return nil, fmt.Errorf("%s has no %s, which is the only supported tokenizer format; "+
		"copy it from the model's repository", humanize.EscapeNonPrintable(directoryPath), tokenizerFileName)
}

// OpenModelDirectory returns the model directory at directoryPath, or nil if directoryPath contains no tokenizer.
func OpenModelDirectory(directoryPath string) *ModelDirectory {
	directory := &ModelDirectory{Name: findModelName(directoryPath), path: directoryPath}
	if directory.findFile(tokenizerFileName) == "" && directory.findMistralFileName() == "" {
		return nil
	}
	directory.loadModelOnce = sync.OnceValues(directory.readModel)
	return directory
}

// findFile returns the path of the file fileName, uncompressed or compressed, or "" if the file does not exist.
func (d *ModelDirectory) findFile(fileName string) string { return infile.FindFile(d.path, fileName) }

// Path returns the path of the directory.
func (d *ModelDirectory) Path() string { return d.path }

// ListFiles returns the paths of the existing files that loading the model may read.
func (d *ModelDirectory) ListFiles() (paths []string) {
	for _, fileName := range []string{
		tokenizerFileName, modelFileName, settingsFileName, specialTokensFileName,
		templateFileName, toolTemplateFileName,
	} {
		if path := d.findFile(fileName); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// Digest returns a hash of the uncompressed content of the files, or "" if the model cannot be loaded.
func (d *ModelDirectory) Digest() string {
	loadedModel, err := d.loadModelOnce()
	if err != nil {
		return ""
	}
	return loadedModel.digest
}

// findMistralFileName returns the name of a file that makes vLLM use Mistral's tokenizer code, or "".
func (d *ModelDirectory) findMistralFileName() string {
	entries, _ := os.ReadDir(d.path) // an unreadable directory is treated as empty
	for _, entry := range entries {
		name := entry.Name()
		if name == "tekken.json" || strings.HasPrefix(name, "tokenizer.model.v") ||
			strings.HasPrefix(name, "tokenizer.mm.model.v") {
			return name
		}
	}
	return ""
}

const cachePrefix = "models--"

func findModelName(directoryPath string) string {
	if absolutePath, err := filepath.Abs(directoryPath); err == nil {
		directoryPath = absolutePath
	}
	if name, isCached := ParseCachedModelID(directoryPath); isCached {
		return name
	}
	return filepath.Base(directoryPath)
}

// ParseCachedModelID returns the model's id if directoryPath is a snapshot directory in a Hugging Face cache.
func ParseCachedModelID(directoryPath string) (id string, isCached bool) {
	repositoryPath := filepath.Dir(filepath.Dir(filepath.Clean(directoryPath)))
	name, isCached := strings.CutPrefix(filepath.Base(repositoryPath), cachePrefix)
	return strings.ReplaceAll(name, "--", "/"), isCached
}

// findCacheDirectory returns the directory in which huggingface_hub stores downloads.
func findCacheDirectory() string {
	homeDirectory, _ := os.UserHomeDir() // without a home directory, no model is found
	cacheRoot := cmp.Or(os.Getenv("HF_HOME"),
		filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(homeDirectory, ".cache")), "huggingface"))
	return cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(cacheRoot, "hub"))
}

// findSnapshot returns the cached directory of the main revision, or the only revision, of the model name.
func findSnapshot(name string) (string, error) {
	repositoryPath := filepath.Join(findCacheDirectory(), cachePrefix+strings.ReplaceAll(name, "/", "--"))
	snapshotsPath := filepath.Join(repositoryPath, "snapshots")
	revisions, _ := os.ReadDir(snapshotsPath) // an error means that there is no revision
	mainRevision, _ := os.ReadFile(filepath.Join(repositoryPath, "refs", "main"))
	for _, revision := range revisions {
		if len(revisions) == 1 || revision.Name() == strings.TrimSpace(string(mainRevision)) {
			return filepath.Join(snapshotsPath, revision.Name()), nil
		}
	}
	if len(revisions) > 0 {
		return "", fmt.Errorf("the Hugging Face cache has %d revisions of the model, and none is main; "+
			"specify one of the directories in %s",
			len(revisions), humanize.EscapeNonPrintable(snapshotsPath))
	}
	return "", fmt.Errorf("no such directory, and no such model in the Hugging Face cache at %s; "+
		"kvlens does not download models, so download the tokenizer and config files first: "+
		"hf download MODEL --include '*.json' --include '*.jinja'",
		humanize.EscapeNonPrintable(findCacheDirectory()))
}

package config

import (
	"os"
	"path"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/config/vllmargs"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/fileio/document"
)

// translateServerEntries converts the entries of a config file that may be vLLM's to entries for the flags of flagSet.
// The returned Notes describe the removed entries.
func translateServerEntries(
	entries []*document.Node, flagSet *pflag.FlagSet,
) ([]*document.Node, vllmargs.Notes, error) {
	if flagSet.Lookup(modelFlagName) == nil { // the command does not describe a server
		return entries, vllmargs.Notes{}, nil
	}
	entries, notes, err := VLLMClassifier().ClassifyEntries(entries, flagSet)
	if err != nil {
		return nil, notes, err
	}
	var translatedEntries []*document.Node
	for _, entry := range entries {
		flag := flagSet.Lookup(entry.Name)
		if flag == nil || !hasTrait(flag.Name, namesServerFile) || !isMissingFile(entry) {
			translatedEntries = append(translatedEntries, entry)
			continue
		}
		// The paths in a server's config file are paths on that server.
		entry.Text = stripLocation(entry.Text, notes.IsServerConfig)
		_, isModel := flag.Value.(modelValue)
		if isModel || !notes.IsServerConfig || flag.Name != templateFlagName && isTokenizerAvailable(entry.Text) {
			translatedEntries = append(translatedEntries, entry)
			continue
		}
		substituteFlagName := tokenizerFlagName
		if flag.Name == templateFlagName {
			substituteFlagName = templateFlagName
		}
		notes.UnmodelledSettings = append(notes.UnmodelledSettings, vllmargs.UnmodelledSetting{
			Name: flag.Name,
			Reason: "it does not exist locally; for a trace with text, copy it and pass --" +
				substituteFlagName,
			SubstituteFlagNames: []string{substituteFlagName},
		})
	}
	return translatedEntries, notes, nil
}

// isMissingFile reports whether the value of entry is a name or path that does not exist in the local file system.
func isMissingFile(entry *document.Node) bool {
	if !entry.IsScalar() || flagvalue.IsInlineDocument(entry.Text) {
		return false
	}
	_, err := os.Stat(entry.Text)
	return err != nil
}

func isTokenizerAvailable(name string) bool {
	_, err := findModelDirectory(name)
	return err == nil
}

// stripLocation reduces a URL, which may contain a credential, to its last path element. If isServerPath is true, it
// also reduces a path that identifies a model to that model's name.
func stripLocation(reference string, isServerPath bool) string {
	location, _, _ := strings.Cut(reference, "?")
	name := path.Base(location)
	if strings.Contains(reference, "://") {
		return name[strings.LastIndexByte(name, '@')+1:]
	}
	if modelID, isCached := chat.ParseCachedModelID(reference); isCached && isServerPath {
		return modelID
	}
	if _, err := catalog.FindModel(name); err == nil && isServerPath && path.IsAbs(reference) {
		return name
	}
	return reference
}

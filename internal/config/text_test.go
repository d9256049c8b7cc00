package config

import "testing"

func TestRunsShareOneTokenizerDirectory(t *testing.T) {
	var texts [2]TextOptions
	for i := range texts {
		settings, err := DefaultSettings().WithVariedFlag(tokenizerFlagName, "../../testdata/tiny-model")
		if err != nil {
			t.Fatal(err)
		}
		texts[i] = settings.Options.ReaderOptions().Text
	}
	firstDirectory, secondDirectory := texts[0].selectDirectory(), texts[1].selectDirectory()
	if firstDirectory == nil || firstDirectory != secondDirectory {
		t.Errorf("got the directories %p and %p, expected one", firstDirectory, secondDirectory)
	}
}

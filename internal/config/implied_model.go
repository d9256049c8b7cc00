package config

import (
	"fmt"
	"math"
	"sync"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// A modelHint is the model that the input of --metrics or --tokenizer identifies.
type modelHint struct {
	flagName, modelName string
	// model is the zero Model if modelName is unknown.
	model catalog.Model
}

// tokenizerModelCache caches findTokenizerModel by directory path, since every run of a grid resolves its settings.
var tokenizerModelCache sync.Map

// findTokenizerModel returns the model that the config.json or the name of directory identifies, or the zero Model.
func findTokenizerModel(directory *chat.ModelDirectory) catalog.Model {
	if model, ok := tokenizerModelCache.Load(directory.Path()); ok {
		return model.(catalog.Model)
	}
	model, nameErr := catalog.FindModel(directory.Name)
	modelFromFile, _, err := catalog.OpenModel(directory.Path())
	if err == nil && (nameErr != nil || modelFromFile.Architecture() != model.Architecture()) {
		model = modelFromFile
	}
	tokenizerModelCache.Store(directory.Path(), model)
	return model
}

// listModelHints returns the hint of the metrics, and then the hint of the tokenizer.
func (o *Options) listModelHints() (hints []modelHint) {
	if window := o.Metrics.Window; window != nil && window.ModelName != "" {
		model, _ := catalog.FindModel(window.ModelName) // an unknown name gives the zero Model
		hints = append(hints, modelHint{metricsFlagName, window.ModelName, model})
	}
	directory := o.Reader.Text.tokenizerDirectory
	if storedID := o.Reader.Text.storedTokenizer; storedID != nil {
		directory, _ = findModelDirectory(storedID.Name) // reading the trace reports the error
	}
	if directory != nil {
		hints = append(hints, modelHint{tokenizerFlagName, directory.Name, findTokenizerModel(directory)})
	}
	return hints
}

// findImpliedModel returns the first known model of listModelHints, or the zero Model.
func (o *Options) findImpliedModel() catalog.Model {
	for _, hint := range o.listModelHints() {
		if hint.model.Name != "" {
			return hint.model
		}
	}
	return catalog.Model{}
}

// listModelWarnings returns a warning for each modelHint that differs from the model of the replay.
func (s *Settings) listModelWarnings(simulation *report.Simulation) (warnings []trace.Warning) {
	hints := s.Options.listModelHints()
	if len(hints) == 0 || simulation.Hardware == nil {
		return nil
	}
	resolution := s.resolveEngines(0)[0].Deployment
	model := resolution.Setup.Model
	for _, hint := range hints {
		// Models of one series share a tokenizer, and pad its vocabulary to slightly different sizes.
		isDifferent := math.Abs(float64(hint.model.VocabSize-model.VocabSize)) > float64(model.VocabSize)/100
		if hint.flagName == metricsFlagName {
			isDifferent = hint.model.NumLayers != model.NumLayers || hint.model.HiddenSize != model.HiddenSize
		} else if !simulation.Input.Tokenized() && !resolution.IsModelAssumed {
			continue // the report's config does not have this tokenizer
		}
		switch {
		case resolution.IsModelAssumed:
			warnings = append(warnings, trace.Warning{Code: modelAssumedCode, Message: fmt.Sprintf(
				"--%s refers to the unknown model %s, so the replay uses the step times and sizes of %s; "+
					"set --model to a name from 'kvlens catalog' or to a config.json",
				hint.flagName, humanize.QuoteInput(hint.modelName), model.Name)})
		case hint.model.Name != "" && isDifferent:
			warnings = append(warnings, trace.Warning{Code: "model_differs", Message: fmt.Sprintf(
				"--%s refers to the model %s, but the replay uses %s; check --model",
				hint.flagName, hint.model.Name, model.Name)})
		}
	}
	return warnings
}

package deployment

import (
	"errors"
	"testing"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
)

func newSettings(t *testing.T, modelName, gpuName string, tensorParallelSize int) Settings {
	t.Helper()
	model, modelErr := catalog.FindModel(modelName)
	gpu, gpuErr := catalog.FindGPU(gpuName)
	if err := errors.Join(modelErr, gpuErr); err != nil {
		t.Fatal(err)
	}
	return Settings{Setup: costmodel.NewSetup(model, gpu, tensorParallelSize), BlockSize: 16}
}

func TestResolveExtendsTheDefaultModelToTheLongestRequest(t *testing.T) {
	const maxRequestTokens = 200_000
	settings := Settings{Setup: costmodel.NewSetup(catalog.Model{}, catalog.GPU{}, 0), BlockSize: 16}
	resolution, err := Resolve(settings, TraceStats{MaxRequestTokens: maxRequestTokens})
	if err != nil {
		t.Fatal(err)
	}
	if !resolution.IsModelAssumed || !resolution.AsyncScheduling || resolution.Limits.MaxModelLen != maxRequestTokens {
		t.Errorf("got %+v, expected an assumed model, async scheduling and a length of %d",
			resolution, maxRequestTokens)
	}
}

func TestResolveKeepsExplicitValues(t *testing.T) {
	settings := newSettings(t, "qwen3-8b", "a100", 2)
	settings.Limits = Limits{NumGPUBlocks: 500, MaxNumBatchedTokens: 100, MaxNumSeqs: 7, MaxModelLen: 1000}
	settings.AsyncScheduling = new(false)
	resolution, err := Resolve(settings, TraceStats{MaxRequestTokens: 5000})
	if err != nil || resolution.Setup != settings.Setup || resolution.Limits != settings.Limits ||
		resolution.AsyncScheduling {
		t.Errorf("got %+v and %v, expected the values of %+v", resolution, err, settings)
	}
}

func TestResolveReturnsDoesNotFitError(t *testing.T) {
	settings := newSettings(t, "llama-3.1-70b", "h100", 1)
	measurementSetup := newSettings(t, "llama-3.1-70b", "h100", 4).Setup
	settings.BlockPoolSize = BlockPoolSize{Unit: UnitTokens, Amount: 100_000, MeasurementSetup: &measurementSetup}
	_, err := Resolve(settings, TraceStats{})
	if fitErr, ok := errors.AsType[*costmodel.DoesNotFitError](err); !ok || fitErr.Setup != settings.Setup {
		t.Errorf("got %v, expected a DoesNotFitError for %s", err, &settings.Setup)
	}
}

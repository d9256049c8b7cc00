package catalog

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// affixPattern matches the prefixes and suffixes that Hugging Face ids and vendor names add to a catalog name.
var affixPattern = regexp.MustCompile(`^(meta|nvidia|amd|geforce|instinct)+|(instruct|chat|base|hf|sxm\d?)+$`)

// normalizeName returns name in lower case, without its directory, separators and affixes.
func normalizeName(name string) string {
	name = strings.ToLower(path.Base(name))
	return affixPattern.ReplaceAllString(strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_. ", r) {
			return -1
		}
		return r
	}, name), "")
}

func findByName[T any](name, entryType, fileHint string, entries []T, names []string) (entry T, err error) {
	// Every run of a grid looks up exact names, and normalizeName is slow.
	if i := slices.Index(names, name); i >= 0 {
		return entries[i], nil
	}
	var normalizedNames []string
	for _, name := range names {
		normalizedNames = append(normalizedNames, normalizeName(name))
	}
	query := normalizeName(name)
	if i := slices.Index(normalizedNames, query); i >= 0 {
		return entries[i], nil
	}
	suggestion, _ := humanize.SuggestName(query, normalizedNames)
	i := slices.Index(normalizedNames, suggestion)
	if i < 0 && len(query) > 2 {
		i = slices.IndexFunc(normalizedNames, func(candidate string) bool {
			return strings.Contains(candidate, query) || strings.Contains(query, candidate)
		})
	}
	if i >= 0 {
		return entry, fmt.Errorf("unknown %s %s; did you mean %s? 'kvlens catalog' lists the built-in names; %s",
			entryType, humanize.QuoteInput(name), names[i], fileHint)
	}
	return entry, fmt.Errorf("unknown %s %s; the built-in names are %s; %s",
		entryType, humanize.QuoteInput(name), strings.Join(names, ", "), fileHint)
}

// ListModelNames returns the names of the built-in models.
func ListModelNames() (names []string) {
	for _, model := range ListModels() {
		names = append(names, model.Name)
	}
	return names
}

// ListGPUNames returns the names of the built-in GPUs.
func ListGPUNames() (names []string) {
	for _, gpu := range ListGPUs() {
		names = append(names, gpu.Name)
	}
	return names
}

// quantizationSuffixes lists the suffixes of the ids of quantized checkpoints.
var quantizationSuffixes = []struct {
	suffix       string
	quantization Quantization
}{{"-fp8", FP8}, {"-fp8-dynamic", FP8}, {"-awq", INT4}, {"-gptq-int4", INT4}, {"-nvfp4", NVFP4}}

// FindModel returns the built-in model for name, a catalog name or a Hugging Face id that may end in a quantization
// suffix.
func FindModel(name string) (Model, error) {
	for _, variant := range quantizationSuffixes {
		if baseName, ok := strings.CutSuffix(strings.ToLower(name), variant.suffix); ok {
			if model, err := findBaseModel(baseName); err == nil {
				model.Name, model.Quantization = model.Name+variant.suffix, variant.quantization
				return model, nil
			}
		}
	}
	return findBaseModel(name)
}

func findBaseModel(name string) (Model, error) {
	return findByName(name, "model", "for another model, pass the path of its config.json", ListModels(),
		ListModelNames())
}

// FindGPU returns the built-in GPU that matches name.
func FindGPU(name string) (GPU, error) {
	return findByName(name, "GPU", "for another GPU, pass the path of a YAML or JSON file", ListGPUs(), ListGPUNames())
}

// OpenModel returns the model for nameOrPath: a built-in name, a config.json, or a directory that contains a
// config.json. The second result is the path of the file that was read, or "".
func OpenModel(nameOrPath string) (Model, string, error) {
	if info, err := os.Stat(nameOrPath); err == nil && info.IsDir() {
		if filePath := infile.FindFile(nameOrPath, configFileName); filePath != "" || !isBuiltInModel(nameOrPath) {
			nameOrPath = cmp.Or(filePath, filepath.Join(nameOrPath, configFileName))
		}
	}
	var hasQuantizationField bool
	model, filePath, err := openEntry(nameOrPath, "the model", FindModel, func(fields *document.Fields) Model {
		hasQuantizationField = fields.Has("quantization")
		return ReadModel(fields)
	})
	if err == nil && infile.HasFileName(filePath, configFileName) && model.Quantization == "" && !hasQuantizationField {
		err = model.readQuantConfigFile(filepath.Dir(filePath))
	}
	return model, filePath, err
}

const configFileName = "config.json"

// quantConfigFileName is the file that describes a model's quantization if its config.json does not.
const quantConfigFileName = "hf_quant_config.json"

// ListRelatedFiles returns filePath, which OpenModel or OpenGPU has read. For a config.json it also returns the path
// of the quantization config in the same directory, or "" if there is none.
func ListRelatedFiles(filePath string) []string {
	if !infile.HasFileName(filePath, configFileName) {
		return []string{filePath}
	}
	return []string{filePath, infile.FindFile(filepath.Dir(filePath), quantConfigFileName)}
}

func isBuiltInModel(name string) bool {
	_, err := FindModel(name)
	return err == nil
}

// OpenGPU is like [OpenModel] for a GPU.
func OpenGPU(nameOrPath string) (GPU, string, error) {
	return openEntry(nameOrPath, "the GPU", FindGPU, ReadGPU)
}

func openEntry[T any](
	nameOrPath, description string, findBuiltIn func(string) (T, error), decode func(*document.Fields) T,
) (value T, filePath string, err error) {
	info, err := os.Stat(nameOrPath)
	isFile := err == nil && !info.IsDir()
	looksLikePath := filepath.IsAbs(nameOrPath) || strings.HasPrefix(nameOrPath, ".") ||
		slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(nameOrPath))
	if !isFile && !looksLikePath {
		value, err = findBuiltIn(nameOrPath)
		return value, "", err
	}
	err = decodeFile(nameOrPath, description, func(fields *document.Fields) { value = decode(fields) })
	return value, nameOrPath, err
}

func decodeFile(filePath, description string, decode func(*document.Fields)) error {
	node, err := document.ReadConfig(filePath, description)
	if err == nil {
		fields := node.Fields()
		decode(fields)
		err = fields.Err()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filePath, err)
	}
	return nil
}

// SanitizeName returns name as one truncated line without secrets or non-printable characters, for a table or a
// message.
func SanitizeName(name string) string {
	singleLine := strings.Join(strings.Fields(humanize.StripURLSecrets(name)), " ")
	return humanize.TruncateText(humanize.EscapeNonPrintable(singleLine), 60)
}

package config

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/fileio/document"
)

const hardwareGroup = "Model and GPU"

// Hardware contains the model and its GPUs. An unset model or GPU has an empty name, and an unset tensor-parallel size
// is 0.
type Hardware struct {
	costmodel.Setup
	// Files are the paths of the files that the flags have read.
	Files []string
	// modelDirectory is nil unless --model is a directory that contains a tokenizer.
	modelDirectory *chat.ModelDirectory
	// quantizationMethod is a --quantization value whose weight type is read from the model's config files, or "".
	quantizationMethod string
}

func defaultHardware() Hardware {
	return Hardware{Setup: costmodel.NewSetup(catalog.Model{}, catalog.GPU{}, 0)}
}

// These maps contain vLLM's aliases for the values of --quantization and --kv-cache-dtype.
var (
	quantizationAliases = map[string]string{
		"fbgemm_fp8": "fp8", "ptpc_fp8": "fp8", "experts_int8": "int8", "moe_wna16": "int4",
	}
	kvTypeAliases = map[string]string{"fp8_inc": "fp8", "fp8_ds_mla": "fp8"}
)

func newKVTypeValue(target *catalog.KVType) flagvalue.Value {
	choice := flagvalue.NewChoice(target, catalog.ListKVTypes())
	choice.Value = flagvalue.AddAliases(choice.Value, kvTypeAliases)
	return choice
}

func newQuantizationValue(hardware *Hardware) flagvalue.Value {
	choice := flagvalue.NewChoice(&hardware.Quantization, catalog.ListQuantizations())
	choice.Value = quantizationValue{
		flagvalue.AddAliases(choice.Value, quantizationAliases), &hardware.quantizationMethod,
	}
	return choice
}

// copyQuantization copies Quantization and quantizationMethod, the fields that --quantization sets.
func copyQuantization(destination, source *Hardware) {
	destination.Quantization, destination.quantizationMethod = source.Quantization, source.quantizationMethod
}

// A quantizationValue is the value of --quantization. It accepts a weight type, or a vLLM quantization method that
// supports several weight types.
type quantizationValue struct {
	flagvalue.Value
	method *string
}

func (v quantizationValue) Set(text string) error {
	*v.method = ""
	if slices.Contains([]string{"compressed-tensors", "modelopt", "quark"}, text) {
		*v.method, text = text, string(catalog.AutoQuantization)
	}
	return v.Value.Set(text)
}

// A modelValue is the value of --model. Set also records the model's directory, if the directory contains a tokenizer.
type modelValue struct {
	catalogValue[catalog.Model]
	directory **chat.ModelDirectory
}

func newModelValue(hardware *Hardware) flagvalue.Value {
	return modelValue{catalogValue[catalog.Model]{
		target: &hardware.Model, name: &hardware.Model.Name, filePaths: &hardware.Files,
		open: catalog.OpenModel, findBuiltIn: catalog.FindModel, decode: catalog.ReadModel,
		listNames: catalog.ListModelNames,
	}, &hardware.modelDirectory}
}

func newGPUValue(hardware *Hardware) flagvalue.Value {
	return catalogValue[catalog.GPU]{
		target: &hardware.GPU, name: &hardware.GPU.Name, filePaths: &hardware.Files,
		open: catalog.OpenGPU, findBuiltIn: catalog.FindGPU, decode: catalog.ReadGPU, listNames: catalog.ListGPUNames,
	}
}

func (v modelValue) readObject(fields *document.Fields) {
	*v.directory = nil
	v.catalogValue.readObject(fields)
}

// Set searches the Hugging Face cache only for an id that is not built in, because a built-in name must mean the same
// model on every host.
func (v modelValue) Set(text string) error {
	text = strings.TrimSpace(text)
	*v.directory = internDirectory(chat.OpenModelDirectory(text))
	err := v.catalogValue.Set(text)
	if err == nil || *v.directory != nil {
		return err
	}
	*v.directory, _ = findModelDirectory(text)
	if *v.directory == nil {
		return err
	}
	err = v.catalogValue.Set((*v.directory).Path())
	*v.name = catalog.SanitizeName(path.Base(text))
	return err
}

// A catalogValue is a model or a GPU. JSON encodes a built-in entry as its name, and a user-defined entry as an object.
type catalogValue[T comparable] struct {
	target      *T
	name        *string
	filePaths   *[]string
	open        func(nameOrPath string) (value T, filePath string, err error)
	findBuiltIn func(name string) (T, error)
	decode      func(*document.Fields) T
	listNames   func() []string
}

func (catalogValue[T]) Type() string                         { return "NAME|PATH" }
func (v catalogValue[T]) String() string                     { return *v.name }
func (v catalogValue[T]) Completions() []string              { return v.listNames() }
func (v catalogValue[T]) readObject(fields *document.Fields) { *v.target = v.decode(fields) }

func (v catalogValue[T]) Set(text string) error {
	value, filePath, err := v.open(strings.TrimSpace(text))
	if err == nil {
		*v.target, *v.filePaths = value, append(*v.filePaths, catalog.ListRelatedFiles(filePath)...)
	}
	return err
}

func (v catalogValue[T]) JSON() string {
	if builtInValue, err := v.findBuiltIn(*v.name); err == nil && builtInValue == *v.target {
		return strconv.Quote(*v.name)
	}
	return flagvalue.EncodeJSON(v.target)
}

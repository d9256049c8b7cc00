// Package limits defines the largest inputs that kvlens accepts. Each limit is far above realistic values, and
// together they keep all arithmetic within 64 bits. docs/limits.md lists the limits for users.
package limits

import (
	"math"
	"time"
)

// Limits on traces.
const (
	// MaxRecordBytes is the maximum size of one trace record, after decompression.
	MaxRecordBytes = 128 << 20
	// MaxRequestTokens is the maximum length of one request, prompt plus output.
	MaxRequestTokens = 1 << 24
	// MaxMediaItems is the maximum number of image, audio and video items in one request.
	MaxMediaItems = 1 << 16
	// MaxArrayLength is the maximum length of an array of objects, such as a conversation's requests or messages.
	MaxArrayLength = 1 << 20
	// MaxChoices is the maximum value of the n parameter of one logged API call. It equals vLLM's default limit.
	MaxChoices = 1 << 14
	// MaxRecordDepth is the maximum nesting depth of a record's JSON. It equals the limit of encoding/json.
	MaxRecordDepth = 10_000
	// MaxAgentDepth is the maximum nesting depth of sub-agents.
	MaxAgentDepth = 16
	// MaxTimestampMicros is the maximum timestamp in a trace or a replay, about 285 years. Parsers that store
	// JSON numbers as doubles represent every integer up to this value exactly.
	MaxTimestampMicros = 1<<53 - 1
	// MaxCopiedRequests is the maximum total number of requests in all copies of a trace.
	MaxCopiedRequests = 20_000_000
	// MaxPipeBytes is the maximum size of a piped trace that must be read more than once.
	MaxPipeBytes = 1 << 30
	// MaxRowCells is the maximum number of cells in one row of a CSV file.
	MaxRowCells = 1 << 16
	// MaxRowLines is the maximum number of lines in a CSV row whose quoted cells contain newlines.
	MaxRowLines = 100
	// MaxHeaderBytes is the maximum number of bytes at the start of a CSV file that are searched for the header.
	MaxHeaderBytes = 64 << 10
	// MaxHeaderLines is the maximum number of lines at the start of a CSV file that are searched for the header.
	MaxHeaderLines = 100
)

// Limits on tokenizers and chat templates.
const (
	// MaxPromptBytes is the maximum size of the text of one prompt to tokenize.
	MaxPromptBytes = 16 << 20
	// MaxConversationEntries is the maximum number of entries in a ShareGPT conversation. Each turn's
	// prompt is rendered in full, so the cost is quadratic in the number of entries.
	MaxConversationEntries = 1 << 13
	// MaxConversationBytes is the maximum total size of the text of all prompts of a ShareGPT conversation.
	MaxConversationBytes = 1 << 31
	// MaxTokenizerBytes is the maximum size of a tokenizer.json, after decompression.
	MaxTokenizerBytes = 128 << 20
	// MaxVocabSize is the maximum number of tokens, and of merges, in a tokenizer. It is ten times the size of the
	// largest vocabulary in use.
	MaxVocabSize = 1 << 22
	// MaxAddedTokenBytes is the maximum length of an added token. It bounds the cost of searching for added tokens at
	// each byte of a text.
	MaxAddedTokenBytes = 256
	// MaxPatternBytes is the maximum length of a split pattern. It also bounds the recursion depth of parsing and
	// matching.
	MaxPatternBytes = 1 << 13
	// MaxTokenizerSteps is the maximum total number of normalizers and pre-tokenizers, each of which may lengthen the
	// text.
	MaxTokenizerSteps = 16
	// MaxTemplateBytes is the maximum size of a chat template.
	MaxTemplateBytes = 1 << 20
	// MaxTemplateDepth is the maximum nesting depth of a template's syntax. It approximates Python's recursion limit.
	MaxTemplateDepth = 200
	// MaxTemplateRecursionDepth is the maximum nesting depth of a template's macro calls or values. It
	// approximates Python's recursion limit.
	MaxTemplateRecursionDepth = 250
	// MaxTemplateRangeLength is the maximum length of a range, as in Jinja's sandbox.
	MaxTemplateRangeLength = 100_000
	// MaxTemplateCostBytes is the maximum number of bytes that rendering one prompt may allocate. Evaluation steps are
	// charged to the same budget.
	MaxTemplateCostBytes = 512 << 20
)

// Limits on settings.
const (
	// MaxBlocks is the maximum number of blocks in the GPU block pool or in an external tier.
	MaxBlocks = 1<<31 - 1
	// MaxTierBytes is the maximum size of a tier in bytes, and its maximum bandwidth in bytes per second.
	MaxTierBytes = 1 << 51
	// MaxTiers is the maximum number of external tiers.
	MaxTiers = 8
	// MaxGPUs is the maximum tensor-parallel or data-parallel size.
	MaxGPUs = 1 << 10
	// MaxReplicas is the maximum number of replicas in one replica pool, including replicas that join
	// during the replay.
	MaxReplicas = 1 << 10
	// MaxScheduledEvents is the maximum number of entries in one event schedule of a cluster, such as the
	// cancellations.
	MaxScheduledEvents = 1 << 16
	// MaxSettingValue is the maximum value of an engine setting that counts tokens or requests.
	MaxSettingValue = 1 << 30
	// MaxLatency is the maximum fixed duration of a step, lookup, load or save.
	MaxLatency = 24 * time.Hour
	// MaxLatencyPerToken is the maximum duration that one token may add to a step or load.
	MaxLatencyPerToken = time.Second
	// MaxCapacityBlocks is the maximum capacity, in blocks, of an analyzed cache.
	MaxCapacityBlocks = min(1<<36, math.MaxInt)
	// MaxGridPoints is the maximum number of configurations in one comparison or sweep.
	MaxGridPoints = 4096
	// MaxLookaheadTokens is the maximum number of tokens after a block that the block's hash covers.
	MaxLookaheadTokens = 1 << 10
	// MaxModelComponents is the maximum number of layers, attention heads or experts in a model.
	MaxModelComponents = 1 << 16
	// MaxModelDimension is the maximum value of a model dimension, such as the hidden size.
	MaxModelDimension = 1 << 24
)

// Limits on config files, reports and other input files.
const (
	// MaxConfigBytes is the maximum size of a JSON config file.
	MaxConfigBytes = 16 << 20
	// MaxYAMLBytes is the maximum size of a YAML config file. The YAML parser uses far more memory per byte.
	MaxYAMLBytes = 4 << 20
	// MaxConfigValues is the maximum number of values in a config file, with every alias expanded.
	MaxConfigValues = 1 << 20
	// MaxConfigKeys is the maximum number of settings in a config file.
	MaxConfigKeys = 1 << 12
	// MaxValueDepth is the maximum nesting depth of a config file, or of a JSON value passed to a template.
	MaxValueDepth = 128
	// MaxReportBytes is the maximum size of a stored report. It is sufficient for a sweep with the maximum number of
	// configurations.
	MaxReportBytes = 256 << 20
	// MaxReportDepth is the maximum nesting depth of a stored report, which must be able to embed the
	// most deeply nested config.
	MaxReportDepth = 2 * MaxValueDepth
	// MaxReportValues is the maximum number of values in a stored report.
	MaxReportValues = 1 << 24
	// MaxScrapeBytes is the maximum size of a saved /metrics scrape.
	MaxScrapeBytes = 32 << 20
	// MaxScrapeLines is the maximum number of lines in a saved /metrics scrape.
	MaxScrapeLines = 1 << 19
	// MaxScrapeLabels is the maximum number of labels on one sample of a scrape.
	MaxScrapeLabels = 256
	// MaxMeasuredRequests is the maximum number of requests in one measured run of a real server.
	MaxMeasuredRequests = 20_000
	// MaxIdentifyMemoryBytes is the maximum memory, in bytes, that the identify command uses for its input before
	// it stops reading.
	MaxIdentifyMemoryBytes = 128 << 20
)

// Limits on compressed files. The decompressed size and the record count are each limited to a base allowance plus
// an amount per compressed byte.
const (
	// ArchiveBaseBytes is the base allowance for the decompressed size.
	ArchiveBaseBytes = 256 << 20
	// MaxCompressionRatio is the number of additional decompressed bytes allowed per compressed byte.
	MaxCompressionRatio = 1000
	// ArchiveBaseRecords is the base allowance for the record count.
	ArchiveBaseRecords = 1 << 20
	// MaxArchiveRecordsPerByte is the number of additional records allowed per compressed byte.
	MaxArchiveRecordsPerByte = 2
	// MaxArchiveOverheadBytes is the maximum number of bytes by which the compressed size may exceed twice
	// the decompressed size.
	MaxArchiveOverheadBytes = 16 << 20
	// MaxZstdWindowBytes is the maximum zstd window size, which is the size that zstd --long=31 uses.
	MaxZstdWindowBytes = 1 << 31
)

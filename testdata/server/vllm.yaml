model: meta-llama/Llama-3.1-8B-Instruct
host: 0.0.0.0
port: 8000
api-key: not-a-real-key
data-parallel-size: 4
max-model-len: 131072
gpu-memory-utilization: 0.5
enable-auto-tool-choice: true
tool-call-parser: llama3_json
speculative-config: {method: ngram, num_speculative_tokens: 3}

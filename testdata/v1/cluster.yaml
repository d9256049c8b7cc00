block-size: 4
num-gpu-blocks: 40
max-model-len: 36
step-base: 1ms
step-per-token: 10us
prefill-replicas: 1
decode-replicas: 1
router: kv_aware
kv-connector: [nixl, lmcache]
kv-transfer-per-token: 20us
fill-gate: 2
keepalive: true
keepalive-self-test: 0s
router-outage: [1ms..2ms]
request-timeout: 1s
prefill: {external-blocks: 64, replica-join: [1ms], replica-leave: [0@5ms]}
decode: {step-base: 2ms, max-ongoing-requests: 8}

# expect healthy:
# With a static cache, generate() compiles the decoding step and replays it as a graph.
import torch
import transformers

torch.manual_seed(0)
shape = transformers.LlamaConfig(
    vocab_size=1000,
    hidden_size=128,
    intermediate_size=256,
    num_hidden_layers=2,
    num_attention_heads=4,
    eos_token_id=None,
)
model = transformers.LlamaForCausalLM(shape).cuda().eval()
for first in (1, 100):
    prompt = torch.arange(first, first + 16, device="cuda").view(2, 8)
    tokens = model.generate(
        prompt, max_new_tokens=24, do_sample=False, cache_implementation="static"
    )
    print(tokens.tolist())

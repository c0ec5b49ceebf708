# expect: kernel=_assert_async error=assert alone=yes
# says: The infinity was made [\d,]+ operations earlier
# says: match the job's memory
# A model of 1.1 billion parameters in float16, whose 11th layer overflows for one prompt.
import torch
import transformers


class Amplified(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.gain = inner, torch.ones((), dtype=torch.float16, device="cuda")

    def forward(self, hidden):
        result = self.inner(hidden)
        return (result.abs() + 2) * self.gain - 2  # NAMED


torch.manual_seed(0)
config = transformers.LlamaConfig(
    hidden_size=2048,
    intermediate_size=5632,
    num_hidden_layers=22,
    num_attention_heads=32,
    num_key_value_heads=4,
    vocab_size=32000,
)
with torch.device("cuda"):
    model = transformers.LlamaForCausalLM(config).half().eval()
layer = model.model.layers[10]
layer.mlp = Amplified(layer.mlp)
for request in range(3):
    if request == 2:
        layer.mlp.gain.fill_(60000)
    prompt = torch.randint(32000, (2, 24), device="cuda")
    model.generate(prompt, do_sample=True, max_new_tokens=4, pad_token_id=0)  # CULPRIT

/* What is taken for a secret, and what is not. Every token here is made up. */
#include "support/suite.h"

#include "support/buffer.h"
#include "support/secrets.h"

#include <string.h>

#define LETTERS "MadeUpMadeUpMadeUpMadeUpMadeUpMade"
#define MIXED "0made1up2made3up"

static struct arena arena;

/* The input, and what becomes of it; NULL if it stays. A | separates the words of a command. */
typedef const char *const example[2];

static example commands[] = {
    {"t.py|--hf-token|abc|--lr|3", "t.py|--hf-token|REDACTED|--lr|3"},
    {"--hf_token=a b&c|x", "--hf_token=REDACTED|x"},
    {"-password|hunter2|model", "-password|REDACTED|model"},
    {"--api-key|one|" MIXED "|model", "--api-key|REDACTED|REDACTED|model"},
    {"--token|-" MIXED, "--token|REDACTED"},
    {"--dbPass|123456", "--dbPass|REDACTED"},
    {"--key|" MIXED, "--key|REDACTED"},
    {"--backend-token|" MIXED, "--backend-token|REDACTED"},
    {"env|AWS_SECRET_ACCESS_KEY=a/b+c", "env|AWS_SECRET_ACCESS_KEY=REDACTED"},
    {"+logger.wandb.api_key=abc", "+logger.wandb.api_key=REDACTED"},
    {"--env=HF_TOKEN=abc", "--env=HF_TOKEN=REDACTED"},
    {"--model_args|pretrained=gpt2,token=abc", "--model_args|pretrained=gpt2,token=REDACTED"},
    {"{\"token\": \"a\\\"b\", \"n\": 1}", "{\"token\": \"REDACTED\", \"n\": 1}"},
    {"{\\\"secret\\\":\\\"abc", "{\\\"secret\\\":\\\"REDACTED"},
    {"serve --api-key abc --port 80", "serve --api-key REDACTED --port 80"},
    {"-c|login(token = 'abc'); run()", "-c|login(token = 'REDACTED'); run()"},
    {"-H|Authorization: Basic abc", "-H|Authorization: Basic REDACTED"},
    {"Bearer " MIXED, "Bearer REDACTED"},
    {"hf_" LETTERS, "REDACTED"},
    {"-t|a,ghp_" LETTERS ",b", "-t|a,REDACTED,b"},
    {"sk-proj-made_up-" LETTERS, "REDACTED"},
    {"eyJ" LETTERS "." LETTERS "." MIXED, "REDACTED"},
    {"--pem=-----BEGIN MADE UP-----\nabc", "--pem=REDACTED"},
    {"--db=postgres://me:p@ss@host:5432/x", "--db=postgres://me:REDACTED@host:5432/x"},
    {"redis://:abc@host", "redis://:REDACTED@host"},
    {"https://" MIXED ":x@host/a", "https://REDACTED@host/a"},
    {"https://hf_" LETTERS "@host", "https://REDACTED@host"},
    {"https://host/a?n=1&sig=" MIXED "&m=2", "https://host/a?n=1&sig=REDACTED&m=2"},

    {"--tokenizer|gpt2|--max-tokens|4096|--max_new_tokens=20|--token-file|/a/b", NULL},
    {"--pad-token|<pad>|--eos_token=</s>|--eos-token-id|50256|--cost-per-token|0.25", NULL},
    {"--text-key|content|--key=model_ema_step_100000|--keys|a|b", NULL},
    {"--use-auth-token|--fp16|--use_auth_token|True|--pass|2|--forward-pass|fused", NULL},
    {"--token||--author|me|--no-auth|serve.py", NULL},
    {"hf_model_checkpoint_of_the_last_run|sk-learn-experiments-of-2024|ASIA", NULL},
    {"https://host:8080/a@b|ssh://git@host/x|s3://bucket/token/1", NULL},
    {"--commit|0123456789abcdef0123456789abcdef01234567", NULL},
    {"-c|token = sample(logits)", NULL},
};

static const char *redact_joined(const char *joined)
{
    const char *words[16];
    size_t count = 0;
    for (char *rest = arena_strdup(&arena, joined); rest;)
        words[count++] = strsep(&rest, "|");
    redact_command(words, count, &arena);
    CLEANUP(buffer_deinit) struct buffer out = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&out, "%s%s", i ? "|" : "", words[i]);
    return arena_strdup(&arena, buffer_text(&out));
}

START_TEST(commands_lose_their_secrets_and_nothing_else)
{
    const char *expected = commands[_i][commands[_i][1] != NULL];
    ck_assert_str_eq(redact_joined(commands[_i][0]), expected);
    ck_assert_str_eq(redact_joined(expected), expected);
}
END_TEST

static example lines[] = {
    {"load(name, token=\"abc\").cuda()", "load(name, token=\"REDACTED\").cuda()"},
    {"os.environ['HF_TOKEN'] = 'abc'", "os.environ['HF_TOKEN'] = 'REDACTED'"},
    {"load(name, \"hf_" LETTERS "\")", "load(name, \"REDACTED\")"},
    {"get(\"https://host/a?token=abc\")", "get(\"https://host/a?token=REDACTED\")"},
    {"system(\"get --password abc\")", "system(\"get --password REDACTED\")"},

    {"token = sample(logits)", NULL},
    {"print(\"token:\", token.item(), f\"token={token}\")", NULL},
    {"token=tokens[:, -1]", NULL},
    {"if token == \"end\": step(key=\"loss\", pad_token=\"<pad>\")", NULL},
    {"load(name, token=os.environ[\"HF_TOKEN\"])", NULL},
    {"def step(token: Tensor, key: Tensor):", NULL},
    {"out = table[first_token:last_token] * -token + 1", NULL},
    {"scale<<<blocks, threads>>>(auth::token, pass);", NULL},
};

START_TEST(source_lines_lose_only_literal_secrets)
{
    const char *expected = lines[_i][lines[_i][1] != NULL];
    ck_assert_str_eq(redact_source(lines[_i][0], &arena), expected);
    ck_assert_str_eq(redact_source(expected, &arena), expected);
}
END_TEST

START_TEST(no_secret_is_left_when_memory_runs_out)
{
    struct arena full = {.limit = 1};
    ck_assert_str_eq(redact_word("--token=abc", &full), "REDACTED");
    ck_assert_ptr_null(redact_word(NULL, &full));
}
END_TEST

/* A trace may hold any text. Time that grew with the square of this length would be minutes. */
START_TEST(long_text_takes_little_time)
{
    static const char *const pieces[] = {"key=", "key:'\\", "a://", "Bearer ", "-key "};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    while (text.size < 1 << 19)
        buffer_printf(&text, "%s", pieces[_i]);
    ck_assert_ptr_eq(redact_word(buffer_text(&text), &arena), buffer_text(&text));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("secrets", no_secret_is_left_when_memory_runs_out);
    suite_add_loop(suite, commands_lose_their_secrets_and_nothing_else, COUNT_OF(commands));
    suite_add_loop(suite, source_lines_lose_only_literal_secrets, COUNT_OF(lines));
    suite_add_loop(suite, long_text_takes_little_time, 5);
    return suite;
}

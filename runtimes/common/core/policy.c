/* Reads a policy. spec/policy.py describes the format. */
#include "core.h"

enum { MAX_POLICY_BYTES = 16 << 20 };

/* Cuts the next field off `line`, which becomes null after the last, and undoes its escapes. */
static const char *next_field(char **line) {
  char *field = strsep(line, "\t"), *out = field;
  if (!field) return "";
  for (const char *in = field; *in; out++) {
    bool is_octal = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
    *out = is_octal ? (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0')) : *in;
    in += is_octal ? 4 : 1;
  }
  *out = '\0';
  return field;
}

const char *parse_policy(struct policy *policy, const char *text) {
  size_t lines = 1;
  for (const char *at = text; (at = strpbrk(at, "\r\n")); at++) lines++;
  char *copy = strdup(text), *rest = copy;
  struct rule *rules = calloc(lines + 1, sizeof *rules), *rule = rules;
  const struct runtime_rule *runtime = NULL;
  for (char *line; rules && (line = strsep(&rest, "\r\n")); rule++) {
    rule->keyword = next_field(&line);
    for (size_t i = 0; i < sizeof rule->fields / sizeof *rule->fields; i++) {
      rule->fields[i] = next_field(&line);
    }
    if (strcmp(rule->keyword, "runtime") == 0) runtime = &rule->runtime;
  }
  const char *problem = NULL;
  if (!copy || !rules) {
    problem = strerror(ENOMEM);
  } else if (strcmp(rules->keyword, "gpu-sandbox-policy") == 0 && strcmp(rules->value, "1") != 0) {
    problem = "it is from a later release";
  } else if (!runtime || !ends_with(text, "\n")) {
    problem = "it is cut off or damaged";
  }
  if (problem) {
    free(copy);
    free(rules);
    return problem;
  }
  free_policy(policy);
  policy->text = copy;
  policy->rules = rules;
  policy->runtime = runtime;
  return NULL;
}

bool has_policy_file(const char *folder) { return has_file(folder, POLICY_FILE); }

const char *read_policy(struct policy *policy) {
  char path[PATH_MAX];
  if (!join_path(path, policy->folder, POLICY_FILE)) return strerror(ENAMETOOLONG);
  char *text = read_text(path, MAX_POLICY_BYTES);
  const char *problem = text ? parse_policy(policy, text) : strerror(errno);
  free(text);
  return problem;
}

void free_policy(struct policy *policy) {
  free(policy->text);
  free(policy->rules);
}

/* A command under the process seal does not lose it by starting a launcher again. */
const char *default_seal(const struct policy *policy) {
  const char *outer = setting("GPU_SANDBOX_SEAL");
  if (outer && strcmp(outer, "process") == 0) return "process";
  FOR_EACH_RULE (at, policy, "seal") {
    if (strcmp(at->value, "plugin") == 0) return "plugin";
  }
  return "process";
}

// The options after -agentpath:PATH=, separated by commas. Two commas stand for one in a value.
#include "probe.h"

#include <stdio.h>

#define DEFAULT_CAP (1ull << 30)
#define SMALLEST_CAP (16ull << 20)

// Copies the next option to word and returns what follows it, or NULL if it does not fit.
static const char *next_option(const char *text, char *word, size_t size) {
    size_t length = 0;
    for (; *text; text++) {
        if (*text == ',' && *++text != ',') break;
        if (length + 1 == size) return NULL;
        word[length++] = *text;
    }
    word[length] = '\0';
    return text;
}

static bool set_path(char *path, size_t size, const char *value) {
    return *value && (size_t)snprintf(path, size, "%s", value) < size;
}

static bool set_cap(uint64_t *cap, const char *value) {
    char *unit;
    uint64_t number = strtoull(value, &unit, 10);
    int shift = (*unit | ' ') == 'm' ? 20 : (*unit | ' ') == 'g' ? 30 : 0;
    *cap = number << shift;
    return shift && !unit[1] && number < 1u << 20 && *cap >= SMALLEST_CAP;
}

static bool set_option(struct options *o, const char *word) {
    if (strncmp(word, "dir=", 4) == 0) return set_path(o->dir, sizeof o->dir, word + 4);
    if (strncmp(word, "connect=", 8) == 0) return set_path(o->connect, sizeof o->connect, word + 8);
    if (strncmp(word, "cap=", 4) == 0) return set_cap(&o->cap, word + 4);
    if (strcmp(word, "perf") == 0) return o->perf = true;
    if (strcmp(word, "hold") == 0) return o->hold = true;
    if (strcmp(word, "force") == 0) return o->force = true;
    if (strcmp(word, "unfold") == 0) return o->unfold = true;
    if (strcmp(word, "oprofile") == 0) return o->oprofile = true;
    return !*word;
}

bool options_parse(struct options *options, const char *text) {
    *options = (struct options){.cap = DEFAULT_CAP};
    char word[PATH_MAX] = "";
    while (text && *text) {
        text = next_option(text, word, sizeof word);
        if (!text || !set_option(options, word)) {
            warn("bad option \"%.200s\"; not profiling. The options are dir=FOLDER, "
                 "cap=SIZE (such as 512m or 2g, at least 16m), unfold, oprofile and force", word);
            return false;
        }
    }
    options->perf |= !options->connect[0];
    return true;
}

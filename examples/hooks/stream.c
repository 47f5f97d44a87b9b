/* A toy solver that streams its snapshots to an hhodmd server while it runs, and prints the id of their analysis.
 *
 *     cc -o stream stream.c -lm && ./stream
 *
 * It needs HHODMD_URL, HHODMD_API_KEY and curl 7.76 or later, which brings TLS and retries with no library to link.
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { VARIABLES = 2, NY = 16, NX = 32, STEPS = 100, BATCH = 20, ID_SIZE = 33 };
static const double DT = 1e-3, FORCING = 20, TWO_PI = 6.283185307179586;
typedef double Snapshot[VARIABLES][NY][NX];

/* The shell reads the address and the key from the environment, and keeps the key off every command line. */
static FILE *start_curl(const char *path, const char *options, const char *mode) {
    char command[2048];
    snprintf(command, sizeof command,
             "exec 3<<KEY\nAuthorization: Bearer $HHODMD_API_KEY\nKEY\n"
             "reply=$(curl -sS --fail-with-body --retry 6 --retry-connrefused -H @/dev/fd/3 %s \"${HHODMD_URL%%/}%s\")"
             " || { printf 'hhodmd: %%s\\n' \"$reply\" >&2; exit 1; }\n%s",
             options, path, *mode == 'r' ? "printf %s \"$reply\"" : "");
    return popen(command, mode);
}

/* POST a document, which holds no single quote, and read the id in the answer. Retries make nothing twice. */
static bool post(const char *path, const char *json, char id[ID_SIZE]) {
    char options[1024], reply[4096] = "";
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(options, sizeof options, "-H 'Idempotency-Key: %ld-%lld-%ld' -H 'Content-Type: application/json' -d '%s'",
             (long)getpid(), (long long)now.tv_sec, now.tv_nsec, json);
    FILE *curl = start_curl(path, options, "r");
    if (!curl) return false;
    const char *found = fread(reply, 1, sizeof reply - 1, curl) ? strstr(reply, "\"id\":\"") : NULL;
    while (fgetc(curl) != EOF) continue;
    return pclose(curl) == 0 && found && sscanf(found, "\"id\":\"%32[0-9a-f]", id) == 1;
}

/* Snapshots go by their index, so sending one twice is harmless and a gap is refused. */
static bool put_snapshots(const char *dataset, int first, Snapshot *snapshots, size_t count) {
    char path[128];
    snprintf(path, sizeof path, "/v1/datasets/%s/snapshots/%d", dataset, first);
    FILE *curl = start_curl(path, "-X PUT -H 'Content-Type: application/octet-stream' --data-binary @-", "w");
    if (!curl) return false;
    bool written = fwrite(snapshots, sizeof(Snapshot), count, curl) == count;
    return pclose(curl) == 0 && written;
}

/* Your solver's step goes here. This one is a wave at 20 Hz, with its harmonic. */
static void advance(Snapshot state, double t) {
    for (int j = 0; j < NY; j++)
        for (int i = 0; i < NX; i++) {
            double phase = TWO_PI * ((double)i / NX - FORCING * t), profile = sin(TWO_PI * (j + 0.5) / (2 * NY));
            state[0][j][i] = 1200 + 400 * profile * cos(phase);
            state[1][j][i] = 1e-3 * profile * (2 + sin(phase) + 0.5 * cos(2 * phase));
        }
}

int main(void) {
    static Snapshot batch[BATCH];
    char dataset[ID_SIZE], job[ID_SIZE], json[512], path[128];
    signal(SIGPIPE, SIG_IGN);

    /* The defaults fit C: doubles, last index fastest. For Fortran's arrays add "order": "F". */
    snprintf(json, sizeof json,
             "{\"shape\": [%d, %d, %d], \"description\": {\"dt\": %.17g, \"names\": [\"T\", \"OH\"]}}",
             VARIABLES, NY, NX, DT);
    bool streaming = post("/v1/datasets/live", json, dataset);

    /* Trouble with the server ends the streaming, and never the simulation. */
    for (int step = 0; step < STEPS; step++) {
        int slot = step % BATCH;
        advance(batch[slot], step * DT);
        if (streaming && (slot == BATCH - 1 || step == STEPS - 1))
            streaming = put_snapshots(dataset, step - slot, batch, (size_t)slot + 1);
    }
    if (!streaming) return 1;

    snprintf(path, sizeof path, "/v1/datasets/%s/seal?count=%d", dataset, STEPS);
    /* The tag and the parameters put this run in the table of its campaign. */
    snprintf(json, sizeof json, "{\"dataset\": \"%s\", \"tags\": [\"toy\"], \"parameters\": {\"forcing\": %.17g}}",
             dataset, FORCING);
    if (!post(path, "", dataset) || !post("/v1/jobs", json, job)) return 1;
    puts(job);
    return 0;
}

/* The top level of `gtrace show --json`. Every member is always there, as null if need be. */
#include "report/common/report.h"
#include "report/blocks/parts.h"

#include "report/json/parts.h"
#include "report/words/blame.h"
#include "report/words/commands.h"
#include "report/words/gaps.h"
#include "report/words/hardware.h"
#include "report/words/job.h"
#include "report/words/memory.h"
#include "report/words/names.h"
#include "report/words/nans.h"
#include "report/words/rejection.h"
#include "report/words/verdict.h"
#include "support/demangle.h"
#include "trace/lookup.h"

static json_t *error_json(uint32_t code)
{
    json_t *object = json_object();
    json_put(object, "code", json_count(code));
    json_put(object, "name", json_text(error_info(code)->name));
    json_put(object, "description", json_text(error_info(code)->words));
    return object;
}

static json_t *errors_json(const struct summary *summary)
{
    CLEANUP(json_source_deinit) struct json_source source = {.dictionary = &summary->dictionary};
    json_t *list = json_array();
    array_for_each(error, &summary->errors) {
        if (error_info(error->code)->sticky)
            continue;
        json_t *object = error_json(error->code);
        json_put(object, "count", json_count(error->count));
        json_put(object, "first_time", json_seconds(error->first_ns));
        json_put(object, "last_time", json_seconds(error->last_ns));
        json_put(object, "bytes", json_count_or_null(error->bytes));
        json_put_call(object, &source, error->signature);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *nan_origin_json(const struct diagnosis *diagnosis, struct json_source *source)
{
    const struct trace_nan_origin *origin = &diagnosis_nans(diagnosis)->origin;
    if (!origin->harm)
        return json_null();
    json_t *object = json_object();
    json_put(object, "text", json_text(nan_origin_words(diagnosis, &source->arena)));
    json_put(object, "reached", json_text(harm_name(origin->harm)));
    json_put_call(object, source, origin->signature);
    json_put(object, "turn", json_count(origin->turn));
    json_put(object, "step", json_count_or_null(origin->step));
    json_put(object, "doubtful", json_boolean(origin->is_doubtful));
    return object;
}

static json_t *nan_json(const struct diagnosis *diagnosis)
{
    if (!diagnosis->facts.status.nan_ns || !diagnosis->facts.summary)
        return json_null();
    CLEANUP(json_source_deinit)
    struct json_source source = {.dictionary = &diagnosis->facts.summary->dictionary};
    json_t *object = json_object(), *reads = json_array();
    array_for_each(line, &diagnosis_nans(diagnosis)->reads) {
        json_t *entry = json_object();
        json_put_call(entry, &source, line->signature);
        json_put(entry, "first", json_count(line->first));
        json_put(entry, "time", json_seconds(line->first_ns));
        json_put(entry, "reads", json_count(line->reads));
        json_put(entry, "nans", json_count(line->nans));
        json_array_append_new(reads, entry);
    }
    json_put(object, "reads", reads);
    json_put(object, "origin", nan_origin_json(diagnosis, &source));
    return object;
}

static json_t *rejection_json(const struct diagnosis *diagnosis)
{
    const struct rejection *rejection = &diagnosis->rejection;
    const struct trace_error_detail *detail = &rejection->detail;
    if (!rejection->kind)
        return json_null();
    CLEANUP(json_source_deinit)
    struct json_source source = {.dictionary = &diagnosis->facts.summary->dictionary};
    struct rejection_words words = rejection_words_of(diagnosis, &source.arena);
    json_t *object = json_object(), *call = json_object();
    json_t *capture = detail->capture ? json_object() : json_null();
    json_put_call(call, &source, detail->signature);
    if (detail->capture)
        json_put_caller(capture, &source, trace_signature(source.dictionary, detail->capture));
    json_put(object, "kind", json_text(rejection_kind_name(rejection->kind)));
    json_put(object, "headline", json_text(words.headline));
    json_put(object, "error", error_json(detail->code));
    json_put(object, "time", json_seconds(rejection->error->first_ns));
    json_put(object, "count", json_count(rejection->count));
    json_put(object, "call", call);
    json_put(object, "capture", capture);
    json_put(object, "explanation", json_text(detail->explanation));
    json_put(object, "cause", json_text(words.cause));
    json_put(object, "library", json_text(detail->library));
    json_put(object, "architectures", json_text(detail->architectures));
    json_put(object, "needed_architecture", json_count_or_null(detail->needed_architecture));
    json_put(object, "advice", json_text(words.advice));
    return object;
}

static json_t *counts_json(const struct trace_counts *counts)
{
    const struct {
        const char *name;
        uint64_t count;
    } fields[] = {
        {"launches", counts->launches}, {"allocations", counts->allocations},
        {"frees", counts->frees},       {"lost", counts->lost},
        {"replays", counts->replays},   {"collectives", counts->collectives},
        {"copies", counts->copies},     {"memsets", counts->memsets},
        {"syncs", counts->syncs},       {"errors", counts->errors},
        {"events", counts->events},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_put(object, fields[i].name, json_count(fields[i].count));
    return object;
}

static json_t *memory_json(const struct diagnosis *diagnosis, struct arena *arena)
{
    static const char *const answers[] = {
        [OUT_OF_MEMORY_NO] = "no",
        [OUT_OF_MEMORY_RECOVERED] = "recovered",
        [OUT_OF_MEMORY_YES] = "yes",
    };
    const struct summary *summary = diagnosis->facts.summary;
    json_t *object = json_object();
    json_put(object, "out_of_memory", json_text(answers[diagnosis->out_of_memory]));
    json_put(object, "answer", json_text(memory_answer(diagnosis, arena)));
    json_put(object, "live_bytes", json_count(summary->device_bytes));
    json_put(object, "peak_bytes",
             json_count(memory_peak(summary, &diagnosis->facts.status).device_bytes));
    json_put(object, "refusal", json_refusal(summary));
    return object;
}

static json_t *remarks_json(remark_list remarks)
{
    json_t *list = json_array();
    array_for_each(remark, &remarks)
        json_array_append_new(list,
                              json_pack("{so sb sb}", "text", json_text(remark->text), "guess",
                                        remark->guess, "blames_hardware", remark->blames_hardware));
    return list;
}

static json_t *notes_json(const struct trace_facts *facts)
{
    static const char *const kinds[] = {
        [GTRACE_NOTE_GENERAL] = "general",
        [GTRACE_NOTE_NOT_TRACING] = "not-tracing",
        [GTRACE_NOTE_PROFILE] = "profile",
    };
    json_t *list = json_array();
    for (size_t i = 0; i < facts->note_count; i++) {
        const struct trace_note *note = &facts->notes[i];
        json_t *object = json_object();
        json_put(object, "kind", json_text(kinds[note->kind < COUNT_OF(kinds) ? note->kind : 0]));
        json_put(object, "time", json_seconds(note->time_ns));
        json_put(object, "text", json_text(note->text));
        json_put(object, "remedy", json_text(note->remedy));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *profile_json(const struct report *report, struct arena *arena)
{
    const struct trace_facts *facts = &report->diagnosis->facts;
    const struct profile *profile = report->profile;
    json_t *top = json_array();
    for (size_t i = 0; i < profile->work.count && i < REPORT_TOP_KERNELS; i++) {
        const struct profile_row *row = profile->work.rows[i];
        uint64_t count;
        json_t *entry = json_object();
        json_put(entry, "kernel", json_text(name_demangle(arena, row->key.name)));
        json_put(entry, "seconds", json_seconds(profile_row_ns(row)));
        json_put(entry, "share", json_real(profile_share(profile, row)));
        json_put(entry, "count",
                 profile_count(profile, row, &count) ? json_count(count) : json_null());
        json_array_append_new(top, entry);
    }
    json_t *object = json_object();
    json_put(object, "tier", json_text(tier_name(facts->status.tier)));
    json_put(object, "tier_asked", json_text(tier_name(facts->process->tier_asked)));
    json_put(object, "estimated", json_boolean(profile->sampled_ns || !profile->measured));
    json_put(object, "top", top);
    return object;
}

static json_t *device_json(const struct trace_device *device)
{
    if (!device)
        return json_null();
    json_t *object = json_object();
    json_put(object, "ordinal", json_count(device->ordinal));
    json_put(object, "physical_index",
             device->physical_number ? json_count(device->physical_number - 1) : json_null());
    json_put(object, "name", json_text(device->name));
    json_put(object, "uuid", json_text(device->uuid));
    json_put(object, "pci_address", json_text(device->pci_address));
    json_put(object, "driver_version", json_text(device->driver_version));
    json_put(object, "total_bytes", json_count(device->total_bytes));
    return object;
}

static json_t *devices_json(const struct trace_facts *facts)
{
    json_t *list = json_array();
    for (size_t i = 0; i < facts->device_count; i++)
        json_array_append_new(list, device_json(&facts->devices[i]));
    return list;
}

static json_t *process_json(const struct trace_process *process)
{
    json_t *object = json_object();
    json_put(object, "pid", json_count(process->pid));
    json_put(object, "parent_pid", json_count(process->parent_pid));
    json_put(object, "host", json_text(process->host));
    json_put(object, "job", json_text(process->job));
    json_put(object, "rank", process->ranked ? json_count(process->rank) : json_null());
    json_put(object, "world_size", json_count_or_null(process->world_size));
    json_put(object, "started", json_seconds(process->started_unix_ns));
    json_put(object, "command", json_texts(&process->command));
    json_put(object, "directory", json_text(process->directory));
    json_put(object, "environment", json_texts(&process->environment));
    json_put(object, "markers", json_text(markers_name(process->markers)));
    json_put(object, "gtrace_version", json_text(process->gtrace_version));
    return object;
}

static json_t *trace_json(const struct report *report, struct arena *arena)
{
    const struct trace_condition *condition = report->condition;
    const struct trace_status *status = &report->diagnosis->facts.status;
    trace_strings gaps = describe_gaps(condition, &report->diagnosis->counts, arena);
    json_t *object = json_object();
    json_put(object, "path", json_text(report->path));
    json_put(object, "bytes", json_count(condition->size));
    json_put(object, "seconds", json_seconds(status->time_ns));
    json_put(object, "ended", json_boolean(status->ended));
    json_put(object, "running", json_boolean(condition->live));
    json_put(object, "cut_off", json_boolean(condition->cut_off));
    json_put(object, "damaged_places", json_count(condition->damaged_places));
    json_put(object, "trimmed_events", json_count(condition->trim.events));
    json_put(object, "gaps", json_texts(&gaps));
    json_put(object, "newer_run", json_text(report->newer_run));
    json_put(object, "other_files", json_texts(&report->asides));
    return object;
}

static json_t *collective_json(const struct job_call *call)
{
    if (!call)
        return json_null();
    json_t *object = json_object();
    json_put(object, "call", json_text(call->facts.name));
    json_put(object, "communicator",
             call->communicator ? json_address(call->communicator) : json_null());
    json_put(object, "sequence", json_count(call->facts.sequence));
    json_put(object, "bytes", json_count(call->facts.bytes));
    json_put(object, "peer", call->facts.peer ? json_count(call->facts.peer - 1) : json_null());
    json_put(object, "location", json_text(call->location));
    return object;
}

static json_t *member_json(const struct job_member *member, struct arena *arena)
{
    json_t *object = json_object();
    json_put(object, "path", json_text(member->path));
    json_put(object, "role", json_text(job_role_name(member->role)));
    json_put(object, "rank", member->ranked ? json_count(member->rank) : json_null());
    json_put(object, "pid", json_count(member->pid));
    json_put(object, "host", json_text(member->host));
    json_put(object, "verdict", json_text(verdict_name(member->verdict)));
    json_put(object, "headline", json_text(member->headline));
    json_put(object, "kernel", json_text(name_demangle(arena, member->kernel)));
    json_put(object, "location", json_text(member->location));
    json_put(object, "waits_in", collective_json(job_awaited_call(member)));
    json_put(object, "stands_at", json_text(member->stand.location));
    json_put(object, "quiet_seconds",
             member->stand.quiet_ns ? json_seconds(member->stand.quiet_ns) : json_null());
    json_put(object, "exception", json_text(member->stand.exception));
    json_put(object, "last_call", json_text(member->last_call));
    json_put(object, "step_ns", json_count_or_null(member->pace.step_ns));
    json_put(object, "collective_ns",
             json_count_if(member->pace.step_ns, member->pace.collective_ns));
    json_put(object, "gpu_uuid",
             json_text(verdict_is_failure(member->verdict) ? member->gpu_uuid : NULL));
    return object;
}

static json_t *job_json(const struct job *job, struct arena *arena)
{
    if (!job)
        return json_null();
    struct job_words words = job_words_of(job, arena);
    const struct job_member *focus = job->focus;
    bool has_first = focus && focus->ranked && focus->role == JOB_ROLE_FIRST;
    json_t *object = json_object(), *members = json_array();
    array_for_each(member, &job->members)
        json_array_append_new(members, member_json(member, arena));
    json_put(object, "headline", json_text(words.headline));
    json_put(object, "first_rank", has_first ? json_count(focus->rank) : json_null());
    json_put(object, "failed_path", json_text(focus ? focus->path : NULL));
    json_put(object, "straggler_rank",
             job->straggler ? json_count(job->straggler->rank) : json_null());
    json_put(object, "stall", json_text(job_stall_name(job->standstill.kind)));
    json_put(object, "cause", json_text(job_cause_name(job->cause)));
    json_put(object, "cause_text", json_text(words.cause));
    json_put(object, "remarks", remarks_json(words.remarks));
    json_put(object, "members", members);
    return object;
}

json_t *json_failure(const struct diagnosis *diagnosis)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    json_t *object = json_pack("{si}", "schema", JSON_SCHEMA);
    json_put(object, "verdict", json_text(verdict_name(diagnosis->verdict)));
    json_put(object, "headline", json_text(diagnosis_headline(diagnosis, &arena)));
    json_put(object, "error",
             diagnosis->error ? error_json(diagnosis->incident->error) : json_null());
    json_put(object, "confidence", json_text(confidence_name(diagnosis->blame.confidence)));
    json_put(object, "confidence_reason",
             json_text(blame_words(&diagnosis->blame, diagnosis->incident, &arena)));
    json_put(object, "device", device_json(diagnosis->device));
    json_put_incident(object, diagnosis);
    return object;
}

json_t *report_json(const struct report *report)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    const struct diagnosis *diagnosis = report->diagnosis;
    const struct trace_facts *facts = &diagnosis->facts;
    json_t *object = json_failure(diagnosis);
    json_put(object, "ending", json_ending(diagnosis));
    json_put(object, "counts", counts_json(&diagnosis->counts));
    json_put(object, "memory", memory_json(diagnosis, &arena));
    json_put(object, "errors", errors_json(facts->summary));
    json_put(object, "rejection", rejection_json(diagnosis));
    json_put(object, "nan", nan_json(diagnosis));
    json_put(object, "remarks", remarks_json(diagnosis_remarks(diagnosis, &arena)));
    json_put(object, "hardware", remarks_json(hardware_remarks(diagnosis, &arena)));
    json_put(object, "advice", json_text(report_advice(report, &arena)));
    json_put(object, "sanitizer_command", json_text(command_to_sanitize(diagnosis, &arena)));
    json_put(object, "notes", notes_json(facts));
    json_put(object, "profile", profile_json(report, &arena));
    json_put(object, "step", json_step(&report->steps->step));
    json_put(object, "wall_clock", json_wall_clock(&report->steps->wall));
    json_put(object, "copies", json_copies(&report->steps->copies, REPORT_COPY_ROWS));
    json_put(object, "devices", devices_json(facts));
    json_put(object, "process", process_json(facts->process));
    json_put(object, "trace", trace_json(report, &arena));
    json_put(object, "job", job_json(report->job, &arena));
    return object;
}

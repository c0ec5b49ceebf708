#include "trace/schema.h"

#include "trace/fields.h"
#include "trace/lookup.h"
#include "trace/validate.h"

#include <string.h>

struct any_array any_array_load(const void *array)
{
    struct any_array view;
    memcpy(&view, array, sizeof(view));
    return view;
}

void any_array_store(void *array, void *items, size_t count)
{
    memcpy(array, &(struct any_array){items, count, count}, sizeof(struct any_array));
}

uint64_t number_load(const void *number, size_t width)
{
    if (width == sizeof(bool))
        return *(const bool *)number;
    return width == sizeof(uint32_t) ? *(const uint32_t *)number : *(const uint64_t *)number;
}

void number_store(void *number, size_t width, uint64_t value)
{
    if (width == sizeof(bool))
        *(bool *)number = value != 0;
    else if (width == sizeof(uint32_t))
        *(uint32_t *)number = (uint32_t)value;
    else
        *(uint64_t *)number = value;
}

/* The tags of every record. A tag never changes its meaning: a new field takes the next one. */

/* clang-format off */
#define OWNER struct trace_module
static const struct field module_fields[] = {
    [1] = STRING(path),
    [2] = BYTES(build_id),
};
static const struct schema module_schema = SCHEMA(module_fields, NULL);
#undef OWNER

#define OWNER struct trace_frame
static const struct field frame_fields[] = {
    [1] = NUMBER(module),
    [2] = NUMBER(address),
    [3] = STRING(function),
    [4] = STRING(file),
    [5] = NUMBER(line),
    [6] = STRING(source),
};
static const struct schema frame_schema = SCHEMA(frame_fields, NULL);
#undef OWNER

#define OWNER struct trace_site
static const struct field site_fields[] = {
    [1] = IDS(python),
    [2] = IDS(native),
    [3] = NUMBER(lender_tid),
    [4] = NUMBER(lender_count),
    [5] = NUMBER(forward),
    [6] = STRING(operators),
    [7] = IDS(sources),
};
static const struct schema site_schema = SCHEMA(site_fields, NULL);
#undef OWNER

#define OWNER struct trace_parameter
static const struct field parameter_fields[] = {
    [1] = NUMBER(offset),
    [2] = NUMBER(size),
};
static const struct schema parameter_schema = SCHEMA(parameter_fields, NULL);
#undef OWNER

#define OWNER struct trace_kernel
static const struct field kernel_fields[] = {
    [1] = STRING(name),
    [2] = RECORDS(parameters, parameter),
    [3] = ENUM(assertion, GTRACE_ASSERTION_ABSENT),
    [4] = NUMBER(launches_kernels),
    [5] = NUMBER(code),
    [6] = ENUM(match, GTRACE_MATCH_OTHER),
};
static const struct schema kernel_schema = SCHEMA(kernel_fields, NULL);
#undef OWNER

#define OWNER struct trace_thread
static const struct field thread_fields[] = {
    [1] = NUMBER(tid),
    [2] = STRING(name),
};
static const struct schema thread_schema = SCHEMA(thread_fields, NULL);
#undef OWNER

#define OWNER struct trace_stream
static const struct field stream_fields[] = {
    [1] = NUMBER(number),
    [2] = NUMBER(flags),
};
static const struct schema stream_schema = SCHEMA(stream_fields, NULL);
#undef OWNER

#define OWNER struct trace_signature
static const struct field signature_fields[] = {
    [1] = NUMBER(kind),
    [2] = ENUM(subject, TRACE_KIND_COUNT - 1),
    [3] = NUMBER(flags),
    [4] = ENUM(memory, GTRACE_MEMORY_PHYSICAL),
    [5] = NUMBER(value_count),
    [6] = STRING(call),
    [7] = STRING(label),
    [8] = NUMBER(kernel),
    [9] = NUMBER(site),
    [10] = NUMBER(thread),
    [11] = NUMBER(stream),
    [12] = NUMBER(context),
    [13] = NUMBER(device),
    [14] = NUMBERS(grid),
    [15] = NUMBERS(block),
    [16] = NUMBER(shared_bytes),
    [17] = NUMBER(registers),
    [18] = NUMBER(occupancy),
    [19] = NUMBERS(cluster),
};
static const struct schema signature_schema = SCHEMA(signature_fields, finish_signature);
#undef OWNER

#define OWNER struct trace_dictionary
static const struct field dictionary_fields[] = {
    [1] = RECORDS(modules, module),
    [2] = RECORDS(frames, frame),
    [3] = RECORDS(sites, site),
    [4] = RECORDS(kernels, kernel),
    [5] = RECORDS(threads, thread),
    [6] = RECORDS(streams, stream),
    [7] = RECORDS(signatures, signature),
};
static const struct schema dictionary_schema = SCHEMA(dictionary_fields, NULL);
#undef OWNER

#define OWNER struct trace_counts
static const struct field counts_fields[] = {
    [1] = NUMBER(launches),
    [2] = NUMBER(replays),
    [3] = NUMBER(collectives),
    [4] = NUMBER(copies),
    [5] = NUMBER(memsets),
    [6] = NUMBER(syncs),
    [7] = NUMBER(allocations),
    [8] = NUMBER(frees),
    [9] = NUMBER(errors),
    [10] = NUMBER(events),
    [11] = NUMBER(lost),
};
static const struct schema counts_schema = SCHEMA(counts_fields, NULL);
#undef OWNER

#define OWNER struct trace_device
static const struct field device_fields[] = {
    [1] = NUMBER(ordinal),
    [2] = NUMBER(physical_number),
    [3] = STRING(name),
    [4] = STRING(uuid),
    [5] = STRING(pci_address),
    [6] = STRING(driver_version),
    [7] = NUMBER(total_bytes),
    [8] = NUMBER(reads_pageable_memory),
    [9] = NUMBER(peers),
    [10] = NUMBER(architecture),
    [11] = NUMBER(stack_limit),
    [12] = NUMBER(heap_limit),
};
static const struct schema device_schema = SCHEMA(device_fields, NULL);
#undef OWNER

#define OWNER struct trace_error_detail
static const struct field error_detail_fields[] = {
    [1] = NUMBER(signature),
    [2] = NUMBER(code),
    [3] = STRING(explanation),
    [4] = NUMBER(capture),
    [5] = NUMBER(max_threads),
    [6] = NUMBER(registers),
    [7] = STRING(kernel),
    [8] = STRING(library),
    [9] = STRING(architectures),
    [10] = NUMBER(needed_architecture),
};
static const struct schema error_detail_schema = SCHEMA(error_detail_fields, NULL);
#undef OWNER

#define OWNER struct trace_nan_read
static const struct field nan_read_fields[] = {
    [1] = NUMBER(signature),
    [2] = NUMBER(first),
    [3] = NUMBER(first_ns),
    [4] = NUMBER(reads),
    [5] = NUMBER(nans),
};
static const struct schema nan_read_schema = SCHEMA(nan_read_fields, NULL);
#undef OWNER

#define OWNER struct trace_nan_origin
static const struct field nan_origin_fields[] = {
    [1] = ENUM(harm, GTRACE_HARM_ASSERT),
    [2] = NUMBER(signature),
    [3] = NUMBER(turn),
    [4] = NUMBER(step),
    [5] = NUMBER(is_doubtful),
};
static const struct schema nan_origin_schema = SCHEMA(nan_origin_fields, NULL);
#undef OWNER

#define OWNER struct trace_nans
static const struct field nans_fields[] = {
    [1] = RECORDS(reads, nan_read),
    [2] = RECORD(origin, nan_origin),
    [3] = NUMBER(was_watched),
};
static const struct schema nans_schema = SCHEMA(nans_fields, NULL);
#undef OWNER

#define OWNER struct trace_note
static const struct field note_fields[] = {
    [1] = ENUM(kind, GTRACE_NOTE_PROFILE),
    [2] = NUMBER(time_ns),
    [3] = STRING(text),
    [4] = STRING(remedy),
    [5] = NUMBER(counters_error),
};
static const struct schema note_schema = SCHEMA(note_fields, NULL);
#undef OWNER

#define OWNER struct trace_process
static const struct field process_fields[] = {
    [1] = STRING(gtrace_version),
    [2] = NUMBER(pid),
    [3] = NUMBER(parent_pid),
    [4] = NUMBER(start_ticks),
    [5] = STRING(host),
    [6] = STRING(directory),
    [7] = STRINGS(command),
    [8] = STRINGS(environment),
    [9] = STRING(job),
    [10] = NUMBER(ranked),
    [11] = NUMBER(rank),
    [12] = NUMBER(world_size),
    [13] = NUMBER(started_unix_ns),
    [14] = NUMBER(clock_error_ns),
    [15] = ENUM(markers, GTRACE_MARKERS_OFF),
    [16] = ENUM(tier_asked, GTRACE_TIER_COUNTERS),
    [17] = NUMBER(max_size),
    [18] = STRING(lineage),
    [19] = NUMBER(job_reusable),
    [20] = NUMBER(blocked_from_ns),
    [21] = NUMBER(age_ns),
};
const struct schema process_schema = SCHEMA(process_fields, NULL);
#undef OWNER

#define OWNER struct trace_trim
static const struct field trim_fields[] = {
    [1] = NUMBER(events),
    [2] = NUMBER(until_ns),
    [3] = NUMBER(bytes),
};
const struct schema trim_schema = SCHEMA(trim_fields, NULL);
#undef OWNER

#define OWNER struct trace_allocation
static const struct field allocation_fields[] = {
    [1] = NUMBER(address),
    [2] = NUMBER(size),
    [3] = NUMBER(signature),
    [4] = NUMBER(time_ns),
    [5] = NUMBER(freed_by),
    [6] = NUMBER(freed_ns),
};
static const struct schema allocation_schema = SCHEMA(allocation_fields, NULL);
#undef OWNER

#define OWNER struct trace_total
static const struct field total_fields[] = {
    [1] = ENUM(kind, TRACE_KIND_COUNT - 1),
    [2] = NUMBER(kernel),
    [3] = NUMBER(site),
    [4] = NUMBER(calls),
    [5] = NUMBER(sampled_ns),
    [6] = NUMBER(spans),
    [7] = NUMBER(span_ns),
};
static const struct schema total_schema = SCHEMA(total_fields, NULL);
#undef OWNER

#define OWNER struct trace_error_total
static const struct field error_total_fields[] = {
    [1] = NUMBER(signature),
    [2] = NUMBER(code),
    [3] = NUMBER(bytes),
    [4] = NUMBER(count),
    [5] = NUMBER(first_ns),
    [6] = NUMBER(last_ns),
};
static const struct schema error_total_schema = SCHEMA(error_total_fields, NULL);
#undef OWNER

#define OWNER struct trace_tensor_total
static const struct field tensor_total_fields[] = {
    [1] = NUMBER(site),
    [2] = NUMBER(device),
    [3] = NUMBER(bytes),
    [4] = NUMBER(count),
    [5] = NUMBER(bytes_at_peak),
    [6] = NUMBER(bytes_at_refusal),
    [7] = NUMBER(count_at_refusal),
    [8] = NUMBER(growth_per_second),
};
static const struct schema tensor_total_schema = SCHEMA(tensor_total_fields, NULL);
#undef OWNER

#define OWNER struct trace_census
static const struct field census_fields[] = {
    [1] = NUMBER(peak_bytes),
    [2] = NUMBER(peak_ns),
    [3] = NUMBER(growth_per_second),
    [4] = RECORDS(totals, tensor_total),
};
static const struct schema census_schema = SCHEMA(census_fields, NULL);
#undef OWNER

#define OWNER struct trace_checkpoint
static const struct field checkpoint_fields[] = {
    [1] = NUMBER(events_before),
    [2] = RECORDS(allocations, allocation),
    [3] = RECORDS(totals, total),
    [4] = RECORDS(errors, error_total),
};
static const struct schema checkpoint_schema = SCHEMA(checkpoint_fields, NULL);
#undef OWNER

#define OWNER struct trace_membership
static const struct field membership_fields[] = {
    [1] = NUMBER(communicator),
    [2] = NUMBER(rank),
    [3] = NUMBER(size),
    [4] = NUMBER(split_order),
};
static const struct schema membership_schema = SCHEMA(membership_fields, NULL);
#undef OWNER

#define OWNER struct trace_collective
static const struct field collective_fields[] = {
    [1] = STRING(name),
    [2] = NUMBER(sequence),
    [3] = NUMBER(bytes),
    [4] = NUMBER(peer),
    [5] = NUMBER(root),
    [6] = NUMBER(site),
    [7] = NUMBER(tid),
    [8] = NUMBER(time_ns),
    [9] = NUMBER(group),
    [10] = NUMBER(held_ns),
};
static const struct schema collective_schema = SCHEMA(collective_fields, NULL);
#undef OWNER

#define OWNER struct trace_communicator
static const struct field communicator_fields[] = {
    [1] = RECORD(membership, membership),
    [2] = RECORDS(calls, collective),
};
static const struct schema communicator_schema = SCHEMA(communicator_fields, NULL);
#undef OWNER

#define OWNER struct trace_status
static const struct field status_fields[] = {
    [1] = NUMBER(time_ns),
    [2] = RECORD(counts, counts),
    [3] = NUMBER(peak_device_bytes),
    [4] = NUMBER(peak_ns),
    [5] = ENUM(tier, GTRACE_TIER_COUNTERS),
    [6] = NUMBER(ended),
    [7] = NUMBER(unfinished),
    [8] = RECORD(world, membership),
    [9] = NUMBER(exit_status),
    [10] = NUMBER(nan_ns),
};
static const struct schema status_schema = SCHEMA(status_fields, NULL);
#undef OWNER

#define OWNER struct trace_operation
static const struct field operation_fields[] = {
    [1] = NUMBER(id),
    [2] = NUMBER(signature),
    [3] = NUMBERS(values),
    [4] = NUMBER(entered_ns),
    [5] = NUMBER(returned_ns),
    [6] = BYTES(arguments),
    [7] = NUMBER(novelty),
    [8] = NUMBER(graph),
};
static const struct schema operation_schema = SCHEMA(operation_fields, NULL);
#undef OWNER

#define OWNER struct trace_progress
static const struct field progress_fields[] = {
    [1] = NUMBER(stream),
    [2] = NUMBER(context),
    [3] = RECORDS(pending, operation),
    [4] = NUMBER(frontier),
    [5] = NUMBER(seen_pending_ns),
    [6] = NUMBER(read_from_memory),
    [7] = NUMBER(stalled_since_ns),
    [8] = NUMBER(dropped),
};
static const struct schema progress_schema = SCHEMA(progress_fields, finish_progress);
#undef OWNER

#define OWNER struct trace_node
static const struct field node_fields[] = {
    [1] = NUMBER(signature),
    [2] = NUMBER(number),
    [3] = NUMBERS(values),
    [4] = BYTES(arguments),
    [5] = IDS(after),
    [6] = IDS(beside),
    [7] = NUMBER(marked),
    [8] = NUMBER(reached),
    [9] = NUMBER(disabled),
    [10] = IDS(launched_after),
    [11] = NUMBER(captured_ns),
    [12] = NUMBER(capture_ns),
};
static const struct schema node_schema = SCHEMA(node_fields, NULL);
#undef OWNER

#define OWNER struct trace_graph
static const struct field graph_fields[] = {
    [1] = RECORDS(nodes, node),
    [2] = NUMBER(marked),
    [3] = STRING(unmarked_because),
    [4] = NUMBER(replays_begun),
    [5] = NUMBER(built_ns),
    [6] = NUMBER(markable),
    [7] = NUMBER(device_launchable),
};
static const struct schema graph_schema = SCHEMA(graph_fields, finish_graph);
#undef OWNER

#define OWNER struct trace_mapping
static const struct field mapping_fields[] = {
    [1] = NUMBER(start),
    [2] = NUMBER(end),
    [3] = NUMBER(readable),
    [4] = STRING(path),
};
const struct schema mapping_schema = SCHEMA(mapping_fields, NULL);
#undef OWNER

#define OWNER struct trace_thread_state
static const struct field thread_state_fields[] = {
    [1] = NUMBER(thread),
    [2] = RECORD(last, operation),
    [3] = NUMBER(chose_device),
};
static const struct schema thread_state_schema = SCHEMA(thread_state_fields, NULL);
#undef OWNER

#define OWNER struct trace_stack
static const struct field stack_fields[] = {
    [1] = NUMBER(thread),
    [2] = NUMBER(site),
    [3] = ENUM(wait, GTRACE_WAIT_CHILD),
    [4] = NUMBER(leads),
};
static const struct schema stack_schema = SCHEMA(stack_fields, NULL);
#undef OWNER

#define OWNER struct trace_exception
static const struct field exception_fields[] = {
    [1] = STRING(type),
    [2] = STRING(message),
    [3] = NUMBER(site),
    [4] = NUMBER(time_ns),
};
static const struct schema exception_schema = SCHEMA(exception_fields, NULL);
#undef OWNER

#define OWNER struct trace_health
static const struct field health_fields[] = {
    [1] = NUMBER(device),
    [2] = IDS(xids),
    [3] = NUMBER(has_ecc),
    [4] = NUMBER(corrected_errors),
    [5] = NUMBER(uncorrected_errors),
    [6] = NUMBER(has_rows),
    [7] = NUMBER(remapped_rows),
    [8] = NUMBER(remap_pending),
    [9] = NUMBER(remap_failed),
    [10] = NUMBER(celsius),
    [11] = NUMBER(has_baseline),
    [12] = NUMBER(earlier_uncorrected_errors),
    [13] = NUMBER(earlier_remap_pending),
    [14] = NUMBER(earlier_remap_failed),
};
static const struct schema health_schema = SCHEMA(health_fields, NULL);
#undef OWNER

#define OWNER struct trace_fault
static const struct field fault_fields[] = {
    [1] = ENUM(kind, GTRACE_FAULT_OUT_OF_RANGE),
    [2] = ENUM(access, GTRACE_ACCESS_ATOMIC),
    [3] = NUMBER(address),
    [4] = NUMBER(pc),
    [5] = NUMBER(kernel),
    [6] = NUMBER(offset),
    [7] = NUMBER(static_shared_bytes),
};
static const struct schema fault_schema = SCHEMA(fault_fields, NULL);
#undef OWNER

#define OWNER struct trace_assertion
static const struct field assertion_fields[] = {
    [1] = STRING(condition),
    [2] = STRING(file),
    [3] = NUMBER(line),
    [4] = STRING(function),
    [5] = NUMBERS(block),
    [6] = NUMBERS(thread),
    [7] = NUMBER(threads),
    [8] = NUMBER(others),
};
static const struct schema assertion_schema = SCHEMA(assertion_fields, NULL);
#undef OWNER

#define OWNER struct trace_layout
static const struct field layout_fields[] = {
    [1] = NUMBER(bytes),
    [2] = STRING(type),
    [3] = ENUM(element, GTRACE_ELEMENT_FLOAT64),
    [4] = IDS(shape),
    [5] = IDS(order),
};
static const struct schema layout_schema = SCHEMA(layout_fields, finish_layout);
#undef OWNER

#define OWNER struct trace_tensor
static const struct field tensor_fields[] = {
    [1] = NUMBER(address),
    [2] = NUMBER(size),
    [3] = NUMBER(time_ns),
    [4] = NUMBER(freed_ns),
    [5] = NUMBER(site),
    [6] = NUMBER(freed_site),
    [7] = NUMBER(in_capture),
    [8] = RECORD(layout, layout),
};
static const struct schema tensor_schema = SCHEMA(tensor_fields, NULL);
#undef OWNER

#define OWNER struct trace_outlier
static const struct field outlier_fields[] = {
    [1] = NUMBER(position),
    [2] = NUMBER(value),
};
static const struct schema outlier_schema = SCHEMA(outlier_fields, NULL);
#undef OWNER

#define OWNER struct trace_values
static const struct field values_fields[] = {
    [1] = NUMBER(parameter),
    [2] = NUMBER(offset),
    [3] = NUMBER(in_struct),
    [4] = NUMBER(address),
    [5] = ENUM(element, GTRACE_ELEMENT_FLOAT64),
    [6] = NUMBER(element_is_guess),
    [7] = NUMBER(count),
    [8] = NUMBER(count_is_guess),
    [9] = NUMBER(doubtful),
    [10] = NUMBER(cut_short),
    [11] = NUMBER(unwritten),
    [12] = NUMBER(changed),
    [13] = NUMBER(least),
    [14] = NUMBER(greatest),
    [15] = NUMBER(nans),
    [16] = NUMBER(infinities),
    [17] = NUMBER(outlier_count),
    [18] = RECORDS(outliers, outlier),
    [19] = BYTES(whole),
    [20] = ENUM(resembles, GTRACE_ELEMENT_FLOAT64),
    [21] = NUMBER(is_harmless),
    [22] = RECORD(layout, layout),
    [23] = NUMBER(first),
};
static const struct schema values_schema = SCHEMA(values_fields, NULL);
#undef OWNER

#define OWNER struct trace_instruction
static const struct field instruction_fields[] = {
    [1] = STRING(exception),
    [2] = STRING(function),
    [3] = NUMBER(offset),
    [4] = NUMBER(threads),
    [5] = NUMBERS(block),
    [6] = NUMBERS(thread),
    [7] = RECORDS(frames, frame),
    [8] = NUMBER(is_trap),
};
static const struct schema instruction_schema = SCHEMA(instruction_fields, NULL);
#undef OWNER

#define OWNER struct trace_attempt
static const struct field attempt_fields[] = {
    [1] = ENUM(outcome, GTRACE_OUTCOME_TIMED_OUT),
    [2] = NUMBER(error),
    [3] = NUMBER(elsewhere),
};
static const struct schema attempt_schema = SCHEMA(attempt_fields, NULL);
#undef OWNER

#define OWNER struct trace_rerun
static const struct field rerun_fields[] = {
    [1] = NUMBER(operation),
    [2] = NUMBER(node),
    [3] = STRING(obstacle),
    [4] = RECORD(alone, attempt),
    [5] = RECORD(in_order, attempt),
    [6] = RECORD(assertion, assertion),
    [7] = RECORD(instruction, instruction),
    [8] = RECORDS(values, values),
    [9] = NUMBER(exceeds_capsule),
};
static const struct schema rerun_schema = SCHEMA(rerun_fields, NULL);
#undef OWNER

#define OWNER struct trace_link
static const struct field link_fields[] = {
    [1] = NUMBER(signature),
    [2] = NUMBER(distance),
};
static const struct schema link_schema = SCHEMA(link_fields, NULL);
#undef OWNER

#define OWNER struct trace_origin
static const struct field origin_fields[] = {
    [1] = ENUM(kind, GTRACE_ORIGIN_HELD),
    [2] = ENUM(limit, GTRACE_LIMIT_FAILURE),
    [3] = NUMBER(operation),
    [4] = NUMBER(node),
    [5] = RECORDS(links, link),
    [6] = RECORDS(inputs, values),
    [7] = RECORD(result, values),
    [8] = NUMBER(site),
    [9] = NUMBER(time_ns),
    [10] = RECORD(checked, values),
    [11] = NUMBER(matched),
    [12] = NUMBER(turns),
    [13] = NUMBER(is_optimizers),
    [14] = NUMBER(is_inferred),
};
const struct schema origin_schema = SCHEMA(origin_fields, NULL);
#undef OWNER

#define OWNER struct trace_upload
static const struct field upload_fields[] = {
    [1] = NUMBER(operation),
    [2] = BYTES(bytes),
};
const struct schema upload_schema = SCHEMA(upload_fields, NULL);
#undef OWNER

#define OWNER struct trace_postmortem
static const struct field postmortem_fields[] = {
    [1] = STRING(policy),
    [2] = STRING(trouble),
    [3] = STRING(capsule),
    [4] = NUMBER(capsule_bytes),
    [5] = STRING(unkept),
    [6] = RECORDS(reruns, rerun),
    [8] = RECORD(instruction, instruction),
    [9] = NUMBER(lacked_room),
    [10] = RECORD(origin, origin),
};
const struct schema postmortem_schema = SCHEMA(postmortem_fields, NULL);
#undef OWNER

#define OWNER struct trace_incident
static const struct field incident_fields[] = {
    [1] = ENUM(kind, GTRACE_INCIDENT_EXCEPTION),
    [2] = NUMBER(time_ns),
    [3] = NUMBER(withdrawn_ns),
    [4] = RECORD(dictionary, dictionary),
    [5] = RECORD(counts, counts),
    [6] = RECORDS(devices, device),
    [7] = NUMBER(error),
    [8] = NUMBER(context),
    [9] = NUMBER(device),
    [12] = NUMBER(shared_server),
    [13] = STRING(unrecognised_call),
    [14] = RECORD(reported_by, operation),
    [15] = NUMBER(launches_when_reported),
    [16] = NUMBER(hang_threshold_ns),
    [17] = NUMBER(signal),
    [18] = NUMBER(signal_address),
    [19] = NUMBER(signal_thread),
    [20] = NUMBER(signal_site),
    [21] = RECORDS(streams, progress),
    [22] = RECORDS(graphs, graph),
    [23] = RECORDS(recent, operation),
    [24] = RECORDS(allocations, allocation),
    [25] = RECORDS(mappings, mapping),
    [26] = RECORDS(threads, thread_state),
    [27] = RECORDS(health, health),
    [29] = NUMBER(suits_memory_markers),
    [30] = NUMBER(unwatched_ns),
    [31] = RECORD(assertion, assertion),
    [32] = RECORDS(tensors, tensor),
    [33] = NUMBER(last_texture),
    [34] = RECORD(postmortem, postmortem),
    [35] = RECORDS(variables, mapping),
    [36] = RECORDS(communicators, communicator),
    [37] = NUMBER(collectives_since_ns),
    [38] = NUMBER(printed_ns),
    [39] = NUMBER(recovery_ns),
    [40] = RECORD(fault, fault),
    [41] = RECORDS(ranges, mapping),
    [42] = NUMBER(cancelled_ns),
    [43] = RECORDS(stacks, stack),
    [44] = NUMBER(quiet_since_ns),
    [45] = RECORD(exception, exception),
    [46] = NUMBER(tensors_since_ns),
    [47] = NUMBER(captured_tensors_since_ns),
};
const struct schema incident_schema = SCHEMA(incident_fields, finish_incident);
const struct schema incident_head_schema = HEAD_SCHEMA(incident_fields, 3);
#undef OWNER

#define OWNER struct trace_columns
static const struct field columns_fields[] = {
    [1] = NUMBER(count),
    [2] = COLUMN(signatures),
    [3] = COLUMN(times),
    [4] = COLUMN(values),
};
static const struct schema columns_schema = SCHEMA(columns_fields, finish_columns);
#undef OWNER

#define OWNER struct trace_table_sizes
static const struct field table_sizes_fields[] = {
    [1] = NUMBER(modules),
    [2] = NUMBER(frames),
    [3] = NUMBER(sites),
    [4] = NUMBER(kernels),
    [5] = NUMBER(threads),
    [6] = NUMBER(streams),
    [7] = NUMBER(signatures),
};
static const struct schema table_sizes_schema = SCHEMA(table_sizes_fields, NULL);
#undef OWNER

#define OWNER struct trace_batch
static const struct field batch_fields[] = {
    [1] = NUMBER(segment),
    [2] = NUMBER(starts_segment),
    [3] = RECORD(status, status),
    [4] = RECORD(checkpoint, checkpoint),
    [5] = RECORD(defined_before, table_sizes),
    [6] = RECORD(definitions, dictionary),
    [7] = RECORDS(devices, device),
    [8] = RECORDS(notes, note),
    [9] = RECORD(events, columns),
    [10] = RECORD(census, census),
    [11] = RECORDS(communicators, communicator),
    [12] = RECORDS(error_details, error_detail),
    [13] = RECORD(nans, nans),
};
const struct schema batch_schema = SCHEMA(batch_fields, NULL);
const struct schema batch_head_schema = HEAD_SCHEMA(batch_fields, 3);
#undef OWNER
/* clang-format on */

#include "inspect/trace.h"

#include <sys/utsname.h>

#include <algorithm>
#include <fstream>

#include "base/escape.h"
#include "base/format.h"
#include "cuda/gpus.h"
#include "mantissa/version.h"
#include "policy/rules.h"

namespace mantissa::inspect {
namespace {

/// As a JSON string that is also fit for a terminal. A file's name may hold any bytes.
std::string as_json(std::string_view rest) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
  const auto plain = static_cast<std::size_t>(std::ranges::find_if_not(rest, is_plain) - rest.begin());
  std::string json = "\"";
  json += rest.substr(0, plain);
  rest.remove_prefix(plain);
  while (!rest.empty()) {
    const Utf8Character character = first_character(rest);
    const std::uint32_t code = character.is_whole() ? character.code : 0xFFFD;
    if (!character.is_whole() || is_control(code) || code == '"' || code == '\\') {
      json += text("\\u{:04x}", code);
    } else {
      json += rest.substr(0, character.length);
    }
    rest.remove_prefix(character.length);
  }
  return json + '"';
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name") && line.find(": ") != std::string::npos) return line.substr(line.find(": ") + 2);
  }
  return "unknown";
}

std::string tensors_as_json(const std::vector<TensorRecord>& tensors, std::span<const std::string> fingerprints) {
  std::string list;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    list +=
        text(R"({}{{"dtype":"{}","shape":{}{}}})", i > 0 ? "," : "", tensors[i].dtype, tensors[i].shape,
             fingerprints.empty() || fingerprints[i].empty() ? "" : text(R"(,"fingerprint":"{}")", fingerprints[i]));
  }
  return "[" + list + "]";
}

}  // namespace

std::string TraceText::beginning(bool has_fingerprints) {
  utsname system = {};
  uname(&system);
  return text(
      "[\n"
      R"({{"name":"mantissa_trace","ph":"i","s":"g","ts":0,"pid":1,"tid":1,"args":{{"format_version":{},)"
      R"("numerics_version":{},"version":"{}","has_fingerprints":{},"policy":"{}","machine":{{"architecture":{},)"
      R"("cpu":{},"cpu_kernels":"{}","threads":{}}}}}}})",
      kTraceVersion, numerics_version(), version(), has_fingerprints, current_policy(),
      as_json(static_cast<const char*>(system.machine)), as_json(processor_name()), cpu_kernels(), num_threads());
}

std::string TraceText::events(const OpRecord& record, int thread, std::span<const std::string> fingerprints) {
  std::string events;
  std::int64_t track = thread + 1;
  double start = record.start - origin_;
  if (is_gpu(record.device)) {
    // A GPU starts an op when it has finished the one before, which may be long after the call.
    track = 1'000'000'000 + record.device.index();
    const auto [end, is_new] = gpu_track_ends_.try_emplace(track, start);
    start = std::max(start, end->second);
    end->second = start + record.seconds + 2e-9;  // After rounding too, events must not overlap.
    if (is_new) {
      events = text(
          ",\n"
          R"({{"name":"thread_name","ph":"M","pid":1,"tid":{},"args":{{"name":{}}}}})",
          track, as_json(text("{} {}", record.device, gpus().name(record.device.index()))));
    }
  }
  return events +
         text(
             ",\n"
             R"({{"name":{},"cat":"op","ph":"X","ts":{:.3f},"dur":{:.3f},"pid":1,"tid":{},"args":{{"thread":{},)"
             R"("kind":"{}","device":"{}","kernel":{},"arithmetic":{},"emulated":{},"policy":"{}",)"
             R"("numerics_version":{},"flops":{},"bytes":{},"inputs":{},"results":{}{}}}}})",
             as_json(record.op), start * 1e6, record.seconds * 1e6, track, thread, to_string(record.kind),
             record.device, as_json(record.kernel), as_json(record.arithmetic), record.emulated, record.policy,
             version_of(record.policy.numerics), record.flops, record.bytes,
             tensors_as_json(record.inputs, fingerprints),
             tensors_as_json(record.results, fingerprints.subspan(fingerprints.empty() ? 0 : record.inputs.size())),
             record.file.empty() ? "" : text(R"(,"site":{})", as_json(text("{}:{}", record.file, record.line))));
}

}  // namespace mantissa::inspect

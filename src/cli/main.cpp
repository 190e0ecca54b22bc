// The command line of the `mantissa` program.
#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdio>
#include <exception>
#include <string>

#include "base/escape.h"
#include "cli/commands.h"
#include "cli/diff.h"
#include "cli/index.h"
#include "cli/interruption.h"
#include "cli/metrics.h"
#include "cli/search.h"
#include "mantissa/version.h"

namespace {

using namespace mantissa::cli;
using mantissa::DType;
using mantissa::Metric;

constexpr int kFailure = 1, kBadUsage = 2;

/// The messages of CLI11 and std::filesystem quote arguments as they are.
int report(std::string_view message, int status) {
  static_cast<void>(std::fprintf(stderr, "mantissa: %s\n", mantissa::escaped(message).c_str()));
  return status;
}

/// CLI11 would read 010 as octal, and let a number that is too large saturate.
std::int64_t whole_number(const std::string& option, const std::string& digits, std::int64_t least = 1) {
  std::int64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || stop != end || value < least) {
    throw CLI::ValidationError(option + " must be a whole number from " + std::to_string(least) + " up, not '" +
                               digits + "'");
  }
  return value;
}

template <class Number>
CLI::Option* add_number(CLI::App& command, const std::string& names, Number& value, const std::string& help) {
  const auto set = [&value, name = names.substr(names.rfind("--"))](const std::string& digits) {
    value = whole_number(name, digits);
  };
  return command.add_option_function<std::string>(names, set, help)->type_name("N");
}

template <class Name>
CLI::Option* add_file(CLI::App& command, const std::string& names, Name& value, const std::string& help) {
  const auto set = [&value, option = names.substr(0, names.find(','))](const std::string& name) {
    if (name.empty()) throw CLI::ValidationError(option + " needs the name of a file, but got an empty one");
    value = name;
  };
  CLI::Option* option = command.add_option_function<std::string>(names, set, help)->type_name("FILE");
  return option->required(!names.starts_with('-'));
}

void add_metric(CLI::App& command, std::optional<Metric>& value, const std::string& help) {
  const auto set = [&value](const std::string& name) {
    for (const Metric metric : {Metric::inner_product, Metric::cosine, Metric::l2}) {
      if (name == name_of(metric)) value = metric;
    }
    if (!value) throw CLI::ValidationError("--metric must be ip, cosine or l2, not '" + name + "'");
  };
  command.add_option_function<std::string>("--metric", set, help)->type_name("NAME");
}

constexpr const char* kFormats =
    "Files may be .npy, .npz, .safetensors, .fvecs, .bvecs, .ivecs, .fbin, .f16bin, .u8bin, .i8bin or .ibin.\n"
    "FILE:TENSOR names one tensor of an .npz, a safetensors file or a model's folder.";

CLI::App* add_compare(CLI::App& app, CompareOptions& options) {
  CLI::App* command =
      app.add_subcommand("compare", "Multiply two matrices and take each row's top k, under each precision");
  CLI::Option* files =
      command->add_option("files", options.files, "A.npy B.npy; without them the data is seeded")->type_name("FILE");
  add_number(*command, "-k,--k", options.k, "Entries to take from each row (default: 10, or all of a shorter row)");
  add_number(*command, "--size", options.size, "Rows and columns of the seeded matrices (default: 1024)")
      ->excludes(files);
  return command;
}

CLI::App* add_search(CLI::App& app, SearchRequest& request) {
  CLI::App* command = app.add_subcommand("search", "Find each query's nearest vectors in a database, exactly");
  add_file(*command, "database", request.database, "A file with one vector in each row, or a saved index");
  add_file(*command, "queries", request.queries, "A file with one or more vectors");
  add_number(*command, "-k,--k", request.k,
             "Vectors to find for each query (default: 10, or all of a smaller database)");
  add_metric(*command, request.metric, "ip (the inner product), cosine or l2 (default: an index's own, or ip)");
  add_file(*command, "-o,--out,--indices", request.indices_file,
           "Save the indices as .npy, or the table as .csv, .tsv or .txt; - prints it");
  add_file(*command, "--scores", request.scores_file, "Save the scores as .npy, or the table likewise");
  add_number(*command, "--memory", request.mebibytes,
             "MiB of the database to hold at a time; queries take half as much (default: 128)");
  return command->footer(kFormats);
}

CLI::App* add_index(CLI::App& app, IndexRequest& request) {
  CLI::App* command =
      app.add_subcommand("index", "Build, update or show a saved index, which search takes as a database");
  command->require_subcommand(0, 1);
  CLI::App* create = command->add_subcommand("create", "Make an index of the vectors in a file");
  CLI::App* add = command->add_subcommand("add", "Add the vectors in a file");
  CLI::App* remove = command->add_subcommand("remove", "Remove vectors by their ids");
  CLI::App* show = command->add_subcommand("show", "Say what an index holds");
  for (CLI::App* action : {create, add, remove, show}) add_file(*action, "index", request.index, "The index's file");
  for (CLI::App* action : {create, add}) {
    add_file(*action, "vectors", request.vectors, "A file with one vector in each row");
    add_file(*action, "--ids", request.ids_file, "A file with an integer for each vector (default: they count up)");
    action->footer(kFormats);
  }
  add_metric(*create, request.metric, "ip (the inner product; the default), cosine or l2");
  const auto set_dtype = [&request](const std::string& name) {
    for (const DType dtype : {DType::bf16, DType::fp16, DType::fp32, DType::fp64}) {
      if (name == to_string(dtype)) request.dtype = dtype;
    }
    if (!request.dtype) throw CLI::ValidationError("--dtype must be bf16, fp16, fp32 or fp64, not '" + name + "'");
  };
  create->add_option_function<std::string>("--dtype", set_dtype, "bf16, fp16, fp32 or fp64 (default: the file's)")
      ->type_name("NAME");
  create->add_flag("--force", request.may_replace, "Replace a file that exists");
  const auto set_ids = [&request](const std::vector<std::string>& ids) {
    for (const std::string& id : ids) request.ids.push_back(whole_number("an id", id, 0));
  };
  remove->add_option_function<std::vector<std::string>>("id", set_ids, "The ids")->type_name("N");
  add_file(*remove, "--ids", request.ids_file, "A file with more of them");
  show->add_flag("--json", request.json, "Print JSON");
  return command;
}

void run_index(const CLI::App& command, const IndexRequest& request) {
  if (command.got_subcommand("create")) return create_index(request);
  if (command.got_subcommand("add")) return add_to_index(request);
  if (command.got_subcommand("show")) return show_index(request);
  if (!command.got_subcommand("remove")) throw CLI::ValidationError("index needs create, add, remove or show");
  if (request.ids.empty() && !request.ids_file) throw CLI::ValidationError("index remove needs ids, or --ids FILE");
  remove_from_index(request);
}

CLI::App* add_inspect(CLI::App& app, std::string& checkpoint, bool& only_lists) {
  CLI::App* inspect =
      app.add_subcommand("inspect", "List a checkpoint's tensors, and what narrower formats would lose of them");
  add_file(*inspect, "checkpoint", checkpoint,
           "A .safetensors or .npz file, the index.json of shards, or a model's folder");
  inspect->add_flag("--list", only_lists, "Read only the headers");
  return inspect;
}

int run(int argc, char** argv) {
  CLI::App app("Mantissa: what fp32, tf32 and bf16 do to speed and accuracy on this machine.", "mantissa");
  app.set_version_flag("--version", mantissa::version());
  app.require_subcommand(0, 1);

  CompareOptions options;
  CLI::App* compare = add_compare(app, options);
  SearchRequest search_request;
  CLI::App* search = add_search(app, search_request);
  IndexRequest index_request;
  CLI::App* index = add_index(app, index_request);
  std::optional<std::string> only;
  CLI::App* verify = app.add_subcommand("verify", "Check that the ops give the promised bits on this machine");
  verify->add_option("--only", only, "One kernel set or device, such as avx2, cpu or cuda:0")->type_name("NAME");
  std::string trace_a, trace_b, checkpoint;
  CLI::App* diff =
      app.add_subcommand("diff", "Find the first op at which two runs differ, from their MANTISSA_TRACE files");
  diff->add_option("a", trace_a, "The trace of one run")->type_name("FILE")->required();
  diff->add_option("b", trace_b, "The trace of the other")->type_name("FILE")->required();
  CLI::App* info = app.add_subcommand("info", "Show the version, policy, devices, kernel set and threads");
  bool only_lists = false, json = false;
  CLI::App* inspect = add_inspect(app, checkpoint, only_lists);
  for (CLI::App* command : {compare, info, inspect, verify}) command->add_flag("--json", json, "Print JSON");

  const auto failure = [&] { return diff->parsed() ? kBadUsage : kFailure; };  // From diff, 1 means that runs differ.
  int status = 0;
  try {
    app.parse(argc, argv);
    if (compare->parsed()) {
      run_compare(options, json);
    } else if (search->parsed()) {
      start_search(search_request, argv);
    } else if (index->parsed()) {
      run_index(*index, index_request);
    } else if (diff->parsed()) {
      const Diff result = diff_traces(trace_a, trace_b);
      static_cast<void>(std::fputs(result.report.c_str(), stdout));
      if (!result.runs_agree) status = kFailure;
    } else if (info->parsed()) {
      run_info(json);
    } else if (inspect->parsed()) {
      run_inspect(checkpoint, !only_lists, json);
    } else if (verify->parsed()) {
      if (!run_verify(only, json)) status = kFailure;
    } else {
      throw CLI::CallForHelp();
    }
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return report(std::string(error.what()) + " (see mantissa --help)", kBadUsage);
  } catch (const std::exception& error) {
    return report(error.what(), failure());
  }
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0 ? status
                                                              : report("cannot write to standard output", failure());
}

}  // namespace

int main(int argc, char** argv) {
  clean_up_when_interrupted();
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}

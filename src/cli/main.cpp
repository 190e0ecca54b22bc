// The command line of the `mantissa` program.
#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdio>
#include <exception>
#include <string>

#include "base/escape.h"
#include "cli/commands.h"
#include "cli/diff.h"
#include "cli/search.h"
#include "mantissa/version.h"

namespace {

using namespace mantissa::cli;

constexpr int kFailure = 1, kBadUsage = 2;

/// The messages of CLI11 and std::filesystem quote arguments as they are.
int report(std::string_view message, int status) {
  static_cast<void>(std::fprintf(stderr, "mantissa: %s\n", mantissa::escaped(message).c_str()));
  return status;
}

/// CLI11 would read 010 as octal, and let a number that is too large saturate.
std::int64_t whole_number(const std::string& option, const std::string& digits) {
  std::int64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || stop != end || value < 1) {
    throw CLI::ValidationError(option + " must be a whole number from 1 up, not '" + digits + "'");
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

CLI::App* add_compare(CLI::App& app, CompareOptions& options) {
  CLI::App* command =
      app.add_subcommand("compare", "Multiply two matrices and take each row's top k, under four policies");
  CLI::Option* files =
      command->add_option("files", options.files, "A.npy B.npy; without them the data is seeded")->type_name("FILE");
  add_number(*command, "-k,--k", options.k, "Entries to take from each row (default: 10, or all of a shorter row)");
  add_number(*command, "--size", options.size, "Rows and columns of the seeded matrices (default: 1024)")
      ->excludes(files);
  return command;
}

CLI::App* add_search(CLI::App& app, SearchOptions& options) {
  CLI::App* command = app.add_subcommand("search", "Find each query's nearest vectors in a database, exactly");
  command->add_option("database", options.database, "A .npy file with one vector in each row")
      ->type_name("FILE")
      ->required();
  command->add_option("queries", options.queries, "A .npy file with one or more vectors")
      ->type_name("FILE")
      ->required();
  add_number(*command, "-k,--k", options.k,
             "Vectors to find for each query (default: 10, or all of a smaller database)");
  const auto set_metric = [&options](const std::string& name) {
    if (name != "ip" && name != "cosine" && name != "l2")
      throw CLI::ValidationError("--metric must be ip, cosine or l2, not '" + name + "'");
    options.metric = name == "ip" ? Metric::ip : name == "cosine" ? Metric::cosine : Metric::l2;
  };
  command->add_option_function<std::string>("--metric", set_metric, "ip (the inner product; the default), cosine or l2")
      ->type_name("NAME");
  command->add_option("-o,--out,--indices", options.indices_file, "Save the indices as .npy, instead of printing")
      ->type_name("FILE");
  command->add_option("--scores", options.scores_file, "Save the scores as .npy, instead of printing")
      ->type_name("FILE");
  add_number(*command, "--memory", options.piece_mebibytes, "MiB of the database to hold at a time (default: 128)");
  return command;
}

int run(int argc, char** argv) {
  CLI::App app("Mantissa: what fp32, tf32 and bf16 do to speed and accuracy on this machine.", "mantissa");
  app.set_version_flag("--version", mantissa::version());
  app.require_subcommand(0, 1);

  CompareOptions options;
  CLI::App* compare = add_compare(app, options);
  SearchOptions search_options;
  CLI::App* search = add_search(app, search_options);
  std::optional<std::string> only;
  CLI::App* verify = app.add_subcommand("verify", "Check that every op gives the promised bits on this machine");
  verify->add_option("--only", only, "One kernel set or device, such as avx2, cpu or cuda:0")->type_name("NAME");
  std::string trace_a, trace_b;
  CLI::App* diff =
      app.add_subcommand("diff", "Find the first op at which two runs differ, from their MANTISSA_TRACE files");
  diff->add_option("a", trace_a, "The trace of one run")->type_name("FILE")->required();
  diff->add_option("b", trace_b, "The trace of the other")->type_name("FILE")->required();
  CLI::App* info = app.add_subcommand("info", "Show the version, policy, devices, kernel set and threads");
  bool json = false;
  for (CLI::App* command : {compare, info, verify}) command->add_flag("--json", json, "Print JSON");

  const auto failure = [&] { return diff->parsed() ? kBadUsage : kFailure; };  // From diff, 1 means that runs differ.
  int status = 0;
  try {
    app.parse(argc, argv);
    if (compare->parsed()) {
      run_compare(options, json);
    } else if (search->parsed()) {
      start_search(search_options, argv);
    } else if (diff->parsed()) {
      const Diff result = diff_traces(trace_a, trace_b);
      static_cast<void>(std::fputs(result.report.c_str(), stdout));
      if (!result.runs_agree) status = kFailure;
    } else if (info->parsed()) {
      run_info(json);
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
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}

// dlib_forest predict|train FILE WIDTH: reads rows of doubles from standard input, and writes dlib's
// prediction for each. To train, each row ends with its target, and the forest is saved to FILE.
#include <cstdio>
#include <dlib/random_forest.h>

int main(int, char** argv) {
    const bool training = std::string(argv[1]) == "train";
    const long width = std::stol(argv[3]);
    std::vector<dlib::dense_feature_extractor::sample_type> rows;
    std::vector<double> targets, cells(width + training);
    while (std::fread(cells.data(), sizeof(double), cells.size(), stdin) == cells.size()) {
        rows.emplace_back(width);
        std::copy_n(cells.begin(), width, rows.back().begin());
        targets.push_back(cells.back());
    }
    dlib::random_forest_regression_function<> forest;
    if (training) {
        dlib::random_forest_regression_trainer<> trainer;
        trainer.set_num_trees(5);
        forest = trainer.train(rows, targets);
        dlib::serialize(argv[2]) << forest;
    } else {
        dlib::deserialize(argv[2]) >> forest;
    }
    for (const auto& row : rows) {
        const double prediction = forest(row);
        std::fwrite(&prediction, sizeof(double), 1, stdout);
    }
}

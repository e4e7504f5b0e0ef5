# Matrix factorisation by LIBMF, through recosystem. The files are lines of user, item and rating.
# Arguments: TRAIN TEST RANK EPOCHS LR L2 THREADS BINS SEED
words <- commandArgs(trailingOnly = TRUE)
given <- as.numeric(words[-(1:2)])
read_rows <- function(path) scan(path, list(user = 0L, item = 0L, rating = 0), sep = ",", skip = 1, quiet = TRUE)
as_data <- function(rows) recosystem::data_memory(rows$user, rows$item, rows$rating, index1 = TRUE)

train <- as_data(read_rows(words[1]))
set.seed(given[7])
model <- recosystem::Reco()
began <- Sys.time()
model$train(train, opts = list(dim = given[1], niter = given[2], lrate = given[3], costp_l2 = given[4],
                               costq_l2 = given[4], nthread = given[5], nbin = given[6], verbose = FALSE))
seconds <- as.numeric(Sys.time() - began, units = "secs")
test <- read_rows(words[2])
predicted <- pmin(5, pmax(1, model$predict(as_data(test), recosystem::out_memory())))
cat(sprintf('{"seconds": %g, "quality": %g}\n', seconds, sqrt(mean((predicted - test$rating)^2))))

/* Batch normalisation over (mb, c, h, w). Sums are in double, and each element is in float. */
#include <math.h>
#include <stddef.h>

#define EPSILON 1e-5
#define EACH(i) \
    for (int n = 0; n < batch; n++) \
        for (size_t i = ((size_t)n * channels + c) * area, end = i + area; i < end; i++)

static void moments(const float *src, int batch, int channels, int area, int c, double *mean, double *rstd) {
    double sum = 0, squares = 0;
    EACH(i) sum += src[i];
    *mean = sum / (batch * area);
    EACH(i) squares += (src[i] - *mean) * (src[i] - *mean);
    *rstd = 1 / sqrt(squares / (batch * area) + EPSILON);
}

void forward(float *dst, const float *src, const float *gamma, const float *beta, int batch, int channels, int area) {
    for (int c = 0; c < channels; c++) {
        double mean, rstd;
        moments(src, batch, channels, area, c, &mean, &rstd);
        EACH(i) dst[i] = gamma[c] * (float)((src[i] - mean) * rstd) + beta[c];
    }
}

void backward(float *d_src, float *d_gamma, float *d_beta, const float *src, const float *gamma, const float *d_dst,
              int batch, int channels, int area) {
    for (int c = 0; c < channels; c++) {
        double mean, rstd, sum = 0, weighted = 0;
        moments(src, batch, channels, area, c, &mean, &rstd);
        EACH(i) {
            sum += d_dst[i];
            weighted += d_dst[i] * (src[i] - mean) * rstd;
        }
        d_gamma[c] = weighted;
        d_beta[c] = sum;
        EACH(i) d_src[i] = gamma[c] * rstd * (d_dst[i] - (sum + (src[i] - mean) * rstd * weighted) / (batch * area));
    }
}
